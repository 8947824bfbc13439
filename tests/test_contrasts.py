import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import brentq
from sklearn.base import clone
from statsmodels.miscmodels.ordinal_model import OrderedModel

import marginwise
from benchmarks.revisions import LOG_RATIO, draw, estimator
from marginwise import AdaptiveClassifier, AdaptiveRegressor
from tests.revisable_models import KINDS, fitted, rows_of


def ends(estimate):
    return np.array([estimate.value, estimate.low, estimate.high])


def classical(kind, F, y, extras):
    """The coefficient of the last column, and its standard error."""
    if kind.startswith("survival"):
        fit = sm.PHReg(y["years"].to_numpy(), F, y["died"].to_numpy()).fit()
        return fit.params[-1], fit.bse[-1]
    if kind == "ordinal":
        fit = OrderedModel(y.codes, F, distr="logit").fit(method="newton", disp=False)
        return fit.params[F.shape[1] - 1], fit.bse[F.shape[1] - 1]
    if kind == "nominal":
        fit = sm.MNLogit(pd.factorize(y, sort=True)[0], sm.add_constant(F)).fit(disp=False)
        return fit.params[-1, 1], fit.bse[-1, 1]
    family = {"squared": sm.families.Gaussian, "poisson": sm.families.Poisson}.get(kind, sm.families.Binomial)
    fit = sm.GLM((y == "bad") * 1.0 if y.dtype.kind == "U" else y, sm.add_constant(F), family(), **extras).fit()
    return fit.params[-1], fit.bse[-1]


@pytest.mark.parametrize(
    "kind", ["binary", "credit", "clinical", "nominal", "ordinal", "squared", "poisson", "survival", "survival_card"]
)
def test_a_kept_column_has_the_interval_of_a_classical_fit(kind, tmp_path):
    X, y, extras = rows_of(kind, 1500)
    X = X[["records"]]
    marginwise.save(clone(KINDS[kind][0]).set_params(keep=["records"]).fit(X, y, **extras), tmp_path / "model.json")
    classes = {"classes": ("c", "a")} if kind == "nominal" else {}
    ours = ends(marginwise.load(tmp_path / "model.json").contrast("records", "yes", "no", **classes))
    value, low, high = ours if kind == "squared" else np.log(ours)
    coefficient, error = classical(kind, (X == "yes").to_numpy(float), y, extras)
    assert value == pytest.approx(coefficient, abs=error / 50)
    # Left-out columns make the counts overdispersed, which only the sandwich sees.
    assert 0.99 < (high - low) / (2 * 1.96 * error) < (1.6 if kind == "poisson" else 1.1)


def test_groups_widen_the_interval_as_a_clustered_sandwich_does():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 10)
    X = pd.DataFrame({"treated": groups % 2})
    y = X["treated"] + rng.normal(size=60)[groups] + rng.normal(size=600)
    ours = AdaptiveRegressor(keep=["treated"], n_jobs=1).fit(X, y, groups=groups).contrast("treated", 1, 0)
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    np.testing.assert_allclose([ours.low, ours.high], theirs.conf_int().loc["treated"], atol=0.01)


def test_a_hazard_ratio_has_the_variance_of_lin_and_wei():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X = pd.DataFrame({"treated": groups % 2})
    time = rng.exponential(np.exp(-2 * X["treated"] + rng.normal(size=60)[groups]))
    y = pd.DataFrame({"died": time < 2, "years": time.clip(max=2)})
    ours = estimator("cox", keep=["treated"], n_jobs=1).fit(X, y, groups=groups).contrast("treated", 1, 0)
    x, died, at_risk = X["treated"].to_numpy(), y["died"].to_numpy(), time >= time[:, None]

    def coefficient(weights):
        def slope(coef):
            hazards = weights * np.exp(coef * x)
            return (weights * died) @ (x - at_risk @ (hazards * x) / (at_risk @ hazards))

        return brentq(slope, -5, 5)

    # A group's influence is the estimate's derivative in its weight.
    influences = [(coefficient(1 + 1e-5 * (groups == at)) - coefficient(1.0)) / 1e-5 for at in range(60)]
    reach = stats.t(59).ppf(0.975) * np.linalg.norm(influences) * np.sqrt(60 / 59)
    assert 1 < np.log(ours.high / ours.value) / reach < 1.03  # HC3 adds the rows' leverage, of about 2 in 240.


def test_a_confounder_that_the_formula_leaves_out_is_adjusted_for():
    errors = []
    for seed in range(8):
        X, y = draw("logistic", 600, seed)
        X = X.iloc[:, np.r_[:40, -1]]
        model = estimator("logistic", keep=["treated"], max_features=2, n_jobs=1).fit(X, y)
        (line,) = model.contrasts().query("interval == 'kept'").itertuples()
        assert (line.at, line.against, line.measure) == ("1", "0", "odds ratio")
        errors.append(np.log([line.estimate, line.formula]) - LOG_RATIO)
    adjusted, of_formula = np.mean(errors, axis=0)
    assert abs(adjusted) < 0.15  # two standard errors of the mean of the runs
    assert of_formula > adjusted + 0.1


def test_a_confounder_may_be_curved_or_a_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=3000), "site": rng.choice(list("abcdef"), 3000)})
    confounding = 2 * X["age"].abs() + 2 * (X["site"] == "c")
    X["dose"] = confounding + rng.normal(size=3000)
    y = X["dose"] + 0.3 * confounding + rng.normal(size=3000)
    effect = AdaptiveRegressor(max_terms=1, keep=["dose"], n_jobs=1).fit(X, y).contrast("dose", 3, 1)
    assert effect.low < 2 < effect.high < 2.15


def test_a_kept_column_may_bend():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 80, 2000)})
    model = AdaptiveRegressor(keep=["age"], n_jobs=1).fit(X, 3 * (X["age"] > 50) + rng.normal(size=2000))
    across, beside = model.contrast("age", 55, 45), model.contrast("age", 70, 60)
    assert across.low < 3 < across.high
    assert beside.low < 0 < beside.high


def test_a_level_with_no_event_gets_a_wide_interval():
    X, y, _ = rows_of("binary")
    X.loc[np.flatnonzero(y == "good")[:12], "home"] = "boat"
    effect = AdaptiveClassifier(keep=["home"], pos_label="bad", n_jobs=1).fit(X, y).contrast("home", "boat", "owner")
    assert effect.low < 0.01
    assert effect.high > 1


def test_chosen_columns_get_wider_intervals_on_request():
    X, y, _ = rows_of("binary")
    X = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 45))).add_prefix("z"))
    model = AdaptiveClassifier(pos_label="bad", n_jobs=1).fit(X, y)
    own = model.contrast("records", "yes", "no")
    assert own.value == pytest.approx(np.exp(model.terms_.set_index("term")["coefficient"]["records = yes"]))
    assert np.isnan(own.low)
    asked = model.with_intervals(X, y)
    assert set(asked.contrasts()["interval"]) == {"chosen"}
    assert set(model.contrasts()["interval"]) == {""}
    chosen = asked.contrast("records", "yes", "no")
    kept = clone(model).set_params(keep=["records"]).fit(X, y).contrast("records", "yes", "no")
    assert chosen.low < np.exp(1.2) < chosen.high
    assert np.log(chosen.high / chosen.low) > 1.2 * np.log(kept.high / kept.low)
    revised = asked.revise(X, y, drop=["age"])
    assert revised.contrast("records", "yes", "no") == chosen
    assert "age" not in revised.contrasts()["column"].tolist()
    with pytest.raises(ValueError, match="lacks 'z0'"):
        model.with_intervals(X.drop(columns="z0"), y)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("margins", "nominal")])
def test_intervals_on_request_hold_the_true_effect(kind):
    model, X, y, extras = fitted(kind)
    on_score = {"squared": 10, "huber": 10, "hinge": -1, "survival": 0.7, "survival_card": 0.7}
    truth = 1.2 * on_score.get(kind, 0.5 if kind in ("log", "quantile", "poisson", "gamma") else 1)
    effect = model.with_intervals(X, y, **extras).contrast("records", "yes", "no")
    _, low, high = ends(effect) if kind in ("squared", "huber") else np.log(ends(effect))
    assert abs((low + high) / 2 - truth) < 0.75 * (high - low) < abs(truth) * 0.75  # three standard errors


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("binary", ("incom", 1, 2), "Near matches: 'income'"),
        ("binary", ("home", "owners", "rent"), "not a level of 'home'.*'owner'"),
        ("binary", ("age", "old", 30), "age"),
        ("nominal", ("age", 40, 30), "Name the two"),
        ("margins", ("age", 40, 30), "hinge loss"),
    ],
)
def test_bad_contrasts_are_refused(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(kind).model.contrast(*arguments)
