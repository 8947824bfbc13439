import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from statsmodels.miscmodels.ordinal_model import OrderedModel

import marginwise
from marginwise import AdaptiveClassifier, AdaptiveRegressor, ScorecardClassifier
from marginwise.export import to_python
from marginwise.formula.terms import term_values
from marginwise.report import Report
from tests.revisable_models import KINDS, fitted, outputs, rows_of

EDITS = {
    "records": {"drop": ["records"]},
    "income": {"knots": {"income": [25, 50, 80]}},
    "home": {"merge": {"home": [["parents", "rent"]]}},
}


def terms_without(model, column):
    formula = model.formula_
    pairs = zip(formula.terms, formula.coefficients.tolist(), strict=True)
    return {term: coefs for term, coefs in pairs if column not in term.columns}


def features(model, X):
    return term_values(model.formula_.terms, model.formula_.inputs, model.formula_.read(X)).T


def saved(model, path):
    marginwise.save(model, path)
    return path.read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_a_revision_changes_nothing_else(kind, tmp_path):
    model, X, y, extras = fitted(kind)
    before = saved(model, tmp_path / "model.json")
    for column, edit in EDITS.items():
        revised = model.revise(X, y, **edit, **extras)
        assert terms_without(revised, column) == terms_without(model, column)
        assert terms_without(revised, None) != terms_without(model, None)
        np.testing.assert_allclose(*(outputs(own, X).mean(axis=0).flat[0] for own in (revised, model)), rtol=0.06)
        assert len(revised.revisions_) == 1
    assert saved(model, tmp_path / "model.json") == before
    assert model.revisions_ == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_edit_does_what_it_says(kind):
    model, X, y, extras = fitted(kind)
    edits = {name: own for edit in EDITS.values() for name, own in edit.items()}
    revised = model.revise(X, y, **edits, **extras)
    assert "records" not in revised.selected_features_
    knots = {knot for term in revised.formula_.terms if "income" in term.columns for knot in term.factors[0].knots}
    assert knots <= {25, 50, 80}
    assert len(knots) > 1
    parents, rent, owner = (outputs(revised, X.assign(home=level)) for level in ("parents", "rent", "owner"))
    np.testing.assert_array_equal(parents, rent)
    assert not np.allclose(parents, owner)
    assert revised.revisions_[0].loss_change.low > 0


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_change_asked_the_model_is_the_same(kind):
    model, X, y, extras = fitted(kind)
    same = model.revise(X, y, **extras)
    np.testing.assert_array_equal(outputs(same, X), outputs(model, X))
    assert same.performance_ is model.performance_
    assert str(same.revisions_[0]).startswith("Nothing was changed.")


def independent_coefs(kind, F, y, extras):
    if kind == "survival":
        return sm.PHReg(y["years"].to_numpy(), F, y["died"].to_numpy()).fit().params
    if kind == "ordinal":
        return OrderedModel(y.codes, F, distr="logit").fit(method="newton", disp=False).params[: F.shape[1]]
    if kind == "nominal":
        return sm.MNLogit(pd.factorize(y, sort=True)[0], sm.add_constant(F)).fit(disp=False).params[1:]
    families = {"squared": sm.families.Gaussian(), "gamma": sm.families.Gamma(sm.families.links.Log())}
    family = sm.families.Binomial() if y.dtype.kind == "U" else families.get(kind, sm.families.Poisson())
    y = (y == ("good" if kind == "hinge" else "bad")) * 1.0 if y.dtype.kind == "U" else y
    return sm.GLM(y, sm.add_constant(F), family, **extras).fit().params[1:]


@pytest.mark.parametrize(
    "kind", ["binary", "hinge", "nominal", "ordinal", "credit", "squared", "log", "poisson", "gamma", "survival"]
)
def test_a_refit_is_the_maximum_likelihood_fit(kind):
    model, X, y, extras = fitted(kind)
    revised = model.revise(X, y, **EDITS["income"], refit=True, **extras)
    ours, rounding = revised.formula_.coefficients, {"squared": 0.05, "nominal": 0.01}.get(kind, 0.005)
    ours = ours[:, 1:] - ours[:, :1] if kind == "nominal" else ours[:, 0]
    if kind == "credit":  # A band's points and those of its column's lowest are each rounded.
        ours, rounding = ours * revised.formula_.per_point, np.log(2) / 20
    np.testing.assert_allclose(ours, independent_coefs(kind, features(revised, X), y, extras), atol=rounding + 0.003)


def test_new_terms_are_fitted_with_the_others_as_an_offset_and_with_the_weights():
    model, X, y, _ = fitted("binary")
    weights = np.random.default_rng(0).uniform(0.2, 2, len(X))
    revised = model.revise(X, y, weights, **EDITS["income"])
    F, coefs = features(revised, X), revised.formula_.coefficients[:, 0]
    is_new = np.array(["income" in term.columns for term in revised.formula_.terms])
    offset, family = F[:, ~is_new] @ coefs[~is_new], sm.families.Binomial()
    glm = sm.GLM(y == "bad", sm.add_constant(F[:, is_new]), family, offset=offset, var_weights=weights)
    np.testing.assert_allclose(coefs[is_new], glm.fit().params[1:], atol=0.008)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_and_an_exported_revision_agree_with_it(kind, tmp_path):
    model, X, y, extras = fitted(kind)
    path = tmp_path / "model.json"
    marginwise.save(model, path)
    revised, of_loaded = (
        own.revise(X, y, **EDITS["home"], refit=True, **extras).recalibrate(
            X[:600], y[:600], slope=True, **first(extras)
        )
        for own in (model, marginwise.load(path))
    )
    assert saved(of_loaded, path) == saved(revised, path)
    loaded = pickle.loads(pickle.dumps(marginwise.load(path)))
    np.testing.assert_array_equal(outputs(loaded, X), outputs(revised, X))
    assert loaded.revisions_ == revised.revisions_
    assert loaded.monitor(X[:600])["psi"].max() < 1e-6
    module = {}
    exec(to_python(loaded), module)
    exported = pd.DataFrame(module["predict"](row) for row in X[:20].to_dict("records"))["prediction"]
    assert exported.tolist() == pytest.approx(revised.predict(X[:20]).tolist())


def first(extras):
    return {name: own[:600] for name, own in extras.items()}


def test_a_fixed_coefficient_stays_through_later_refits():
    model, X, y, _ = fitted("binary")
    revised = model.revise(X, y, fix={"(records = yes)": 0.333}).revise(X, y, drop=["age"], refit=True)
    coefs = revised.terms_.set_index("term")["coefficient"]
    assert coefs.pop("records = yes") == 0.333
    F = pd.DataFrame(features(revised, X), columns=[term.name for term in revised.formula_.terms])
    glm = sm.GLM(y == "bad", sm.add_constant(F[coefs.index]), sm.families.Binomial(), offset=0.333 * F["records = yes"])
    np.testing.assert_allclose(coefs, glm.fit().params[1:], atol=0.008)
    assert [own.kind for own in revised.revisions_] == ["revise", "revise"]


def test_one_term_can_be_dropped():
    model, X, y, _ = fitted("binary")
    name = next(term.name for term in model.formula_.terms if "home" in term.columns)
    assert set(model.revise(X, y, drop=[name]).terms_["term"]) == set(model.terms_["term"]) - {name}


@pytest.mark.parametrize("kind", ["credit", "clinical", "survival_card"])
def test_fixing_a_band_moves_no_other_points(kind):
    card, X, y, _ = fitted(kind)
    for at, line in card.table_[~card.table_["band"].str.contains("other\\)")].iterrows():
        points = line["points"] + (1 if line["points"] < 3 else -2)
        expected = card.table_["points"].where(card.table_.index != at, points)
        revised = card.revise(X, y, fix={(line["column"], line["band"]): points})
        both = card.table_.assign(expected=expected).merge(revised.table_, "outer", on=["column", "band"])
        assert both["points_y"].tolist() == both["expected"].tolist()


@pytest.mark.parametrize("kind", ["credit", "clinical"])
@pytest.mark.parametrize("column", ["income", "home"])
def test_cutting_or_merging_a_cards_bands_moves_no_other_columns_points(kind, column):
    card, X, y, _ = fitted(kind)
    before, after = (
        own.table_[own.table_["column"] != column].set_index(["column", "band"])["points"].sort_index()
        for own in (card, card.revise(X, y, **EDITS[column]))
    )
    pd.testing.assert_series_equal(before, after)


def test_products_follow_the_edits_of_their_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 10, 1500).round(1), "arm": rng.choice(list("abc"), 1500)})
    y = X["dose"].clip(2, 8) * X["arm"].map({"a": 0.0, "b": 1.0, "c": -1.0}) + rng.normal(size=1500)
    model = AdaptiveRegressor(n_jobs=1).fit(X, y)
    assert model.formula_.pairs
    revised = model.revise(X, y, knots={"dose": [3, 7]}, merge={"arm": ["a", "b"]})
    assert {knot for term in revised.formula_.terms for own in term.factors for knot in own.knots} == {3, 7}
    np.testing.assert_array_equal(revised.predict(X.assign(arm="a")), revised.predict(X.assign(arm="b")))
    assert revised.formula_.pairs
    assert model.revise(X, y, drop=["dose"]).selected_features_ in ([], ["arm"])


def test_dates_missing_values_and_arrays(loans):
    X, y = loans
    model = AdaptiveClassifier(n_jobs=1).fit(X, y)
    revised = model.revise(X[model.selected_features_], y, knots={"opened": ["2020-06-01", "2022-01-01"]})
    assert "ramp(opened, 2020-06-01, 2022-01-01)" in revised.formula()
    assert np.isfinite(revised.revise(X, y, knots={"income": [15000, 40000]}).predict_proba(X)).all()
    array = X[["age", "income", "rate"]].to_numpy()
    of_array = AdaptiveClassifier(keep=[0], monotone={2: -1}, n_jobs=1).fit(array, y).revise(array, y, drop=[0])
    assert "x0" not in of_array.selected_features_
    assert of_array.keep is None


def test_dropping_everything_leaves_the_base_rate():
    model, X, y, _ = fitted("binary")
    empty = model.revise(X, y, drop=model.selected_features_)
    assert empty.predict_proba(X)[:, 0] == pytest.approx(np.mean(y == "bad"), abs=0.005)
    assert empty.performance_.auc.value == pytest.approx(0.5, abs=0.03)
    assert empty.recalibrate(X, rate=0.1).predict_proba(X)[:, 0] == pytest.approx(0.1, abs=1e-4)


@pytest.fixture(scope="module", params=[AdaptiveClassifier, ScorecardClassifier])
def constrained(request):
    X, y, _ = rows_of("binary")
    X["home"] = pd.Categorical(X["home"], ["owner", "parents", "rent", "other"], ordered=True)
    monotone = {"income": -1, "home": +1, "records": +1}
    X["records"] = (X["records"] == "yes") * 1
    return request.param(pos_label="bad", monotone=monotone, n_jobs=1).fit(X, y), X, y


def test_fitted_terms_keep_their_monotonic_constraint(constrained):
    model, X, y = constrained
    revised = model.revise(X, y, knots={"income": list(range(15, 100, 5))}, refit=True)
    risks = revised.predict_proba(X.loc[[0] * 90].assign(income=np.arange(10, 100)))[:, 0]
    assert (np.diff(risks) <= 1e-12).all()
    assert risks[0] > risks[-1]
    merged = model.revise(X, y, merge={"home": [["owner", "parents"]]})
    risks = merged.predict_proba(X.loc[[0] * 4].assign(home=X["home"].cat.categories))[:, 0]
    assert risks[0] == risks[1] < risks[2] <= risks[3]


def test_a_revision_that_breaks_a_monotonic_constraint_is_refused(constrained):
    model, X, y = constrained
    (term,) = model.terms_[model.terms_["columns"] == ("records",)].itertuples()
    with pytest.raises(ValueError, match="monotonic constraint of 'records'"):
        model.revise(X, y, fix={term.term: -term.coefficient})
    with pytest.raises(ValueError, match="monotonic constraint of 'home'"):
        model.revise(X, y, merge={"home": [["owner", "rent"]]})


@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        ("binary", {"drop": ["incme"]}, "'incme', which is not a column or term.*Near matches: 'income'"),
        ("binary", {"drop": ["noise"]}, "not a column or term of the formula"),
        ("binary", {"drop": "age"}, "drop must be a list"),
        ("binary", {"knots": [1]}, "knots must be a dict"),
        ("binary", {"knots": {"Age": [30]}}, "Near matches: 'age'"),
        ("binary", {"knots": {"home": [1]}}, "is a category"),
        ("binary", {"knots": {"age": ["old"]}}, "must be numbers; got 'old'"),
        ("binary", {"knots": {"age": [30, 80, 90]}}, "80 < age <= 90 with no rows"),
        ("credit", {"knots": {"age": [30, 80]}}, "age > 80 with no rows"),
        ("binary", {"merge": {"home": [["owner", "parent"]]}}, "'parent', which is not a level.*'parents'"),
        ("binary", {"merge": {"home": [["owner"]]}}, "at least two"),
        ("binary", {"merge": {"home": "owner"}}, "lists of levels"),
        ("binary", {"merge": {"age": [[1, 2]]}}, "fewer knots"),
        ("binary", {"fix": {"records=yes": 1}}, "Near matches: 'records = yes'"),
        ("binary", {"fix": {"records = yes": np.nan}}, "a finite number"),
        ("binary", {"drop": ["records"], "fix": {"records = yes": 1}}, "not a term"),
        ("binary", {"exposure": np.ones(900)}, "without an exposure"),
        ("nominal", {"fix": {"records = yes": 1}}, "3 finite numbers"),
        ("clinical", {"fix": {"records = yes": 1.5}}, "integer points"),
        ("clinical", {"fix": {"records = yes": 7}}, "max_points is 6"),
        ("clinical", {"fix": {"records: yes": -1}}, "from 0 to 6"),
        ("credit", {"fix": {"records: yas": 100}}, "not a band of 'records'.*'yes'"),
        ("poisson", {}, "Pass the exposure"),
    ],
)
def test_bad_edits_are_refused(kind, edit, message):
    model, X, y, _ = fitted(kind)
    with pytest.raises(ValueError, match=message):
        model.revise(X, y, **edit)


def test_bad_rows_are_refused():
    model, X, y, _ = fitted("nominal")
    with pytest.raises(ValueError, match="'z' in row 3"):
        model.revise(X, np.where(np.arange(len(X)) == 3, "z", y), refit=True)
    with pytest.raises(ValueError, match="lack 'c'"):
        model.recalibrate(X[y != "c"], y[y != "c"])
    with pytest.raises(ValueError, match=r"lacks.*'income'"):
        model.revise(X.drop(columns="income"), y, refit=True)
    with pytest.raises(NotFittedError):
        clone(model).revise(X, y)


def test_a_new_fit_starts_a_new_log():
    model, X, y, _ = fitted("squared")
    revised = model.revise(X, y, drop=["age"])
    assert revised.fit(X, y).revisions_ == []
    assert "age" in model.selected_features_


@pytest.mark.parametrize("kind", ["credit", "poisson", "survival"])
def test_a_revised_model_has_a_report(kind):
    model, X, y, extras = fitted(kind)
    with warnings.catch_warnings(action="error"):
        revised = model.revise(X, y, drop=["records"], **extras).recalibrate(X, rate=0.2, **extras)
    assert "records = yes" not in Report(revised).html().partition("records = yes")[2]
