"""No model file or report holds a value that fewer than five training rows determine."""

import re

import numpy as np
import pandas as pd
import pytest

from marginwise import AdaptiveClassifier, AdaptiveRegressor, ScorecardClassifier, SparseSVC, save
from marginwise.report import Report
from marginwise.tables.disclosure import round_quantiles, round_range

pytestmark = pytest.mark.filterwarnings("ignore")


def staff(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"salary": rng.lognormal(10.5, 0.5, n_rows).round(2)})
    X["born"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.choice(18_000, n_rows, replace=False), "D")
    score = 3 * (np.log(X["salary"]) - 10.5) + (X["born"].dt.year - 1975) / 8 + rng.normal(size=n_rows)
    return X, score


def saved_numbers(model, path):
    save(model, path)
    text = re.sub(r'"checksum": "\w+"', "", path.read_text())  # Its digits may spell any number.
    return np.array(re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text), dtype=float)


@pytest.mark.parametrize("n_rows", [61, 401])
@pytest.mark.parametrize("model", [AdaptiveClassifier(), ScorecardClassifier(), AdaptiveRegressor(), SparseSVC(1e-4)])
def test_no_salary_is_in_the_file(model, n_rows, tmp_path):
    X, score = staff(n_rows)
    model.fit(X[["salary"]], score if isinstance(model, AdaptiveRegressor) else score > 0)
    (profile,) = model.formula_.profiles
    assert profile.least <= X["salary"].min() < X["salary"].max() <= profile.most
    assert not np.isin(X["salary"], saved_numbers(model, tmp_path / "model.json")).any()


def test_the_oldest_birth_date_is_in_neither_the_file_nor_the_report(tmp_path):
    X, score = staff(400)
    model = AdaptiveClassifier().fit(X, score > 0)
    page, numbers = Report(model).html(), saved_numbers(model, tmp_path / "model.json")
    assert "born" in model.selected_features_
    for date in X["born"].min(), X["born"].max():
        assert str(date.date()) not in page
        assert (date - pd.Timestamp("1970-01-01")).days not in numbers


@pytest.mark.parametrize("n_rows", [40, 250])
def test_a_wild_target_leaves_only_a_round_number(n_rows, tmp_path):
    X, y = staff(n_rows)
    y[3] = 876_543.21
    numbers = np.abs(saved_numbers(AdaptiveRegressor("absolute").fit(X, y), tmp_path / "model.json"))
    near = numbers[np.abs(numbers / y[3] - 1) < 0.2]
    assert np.all(near % 50_000 == 0)


def test_a_card_withholds_the_rate_of_a_tiny_band():
    X, score = staff(500)
    X.loc[:1, "salary"] = np.nan
    card = ScorecardClassifier().fit(X, score > 0)
    for table in card.table_, card.risks_:
        is_tiny = (500 * table["share"]).round() < 5
        assert table["rate"].isna().tolist() == is_tiny.tolist()
    assert card.table_.set_index(["column", "band"]).loc[("salary", "(missing)"), "share"] == pytest.approx(2 / 500)


@pytest.mark.parametrize("seed", range(5))
def test_round_values_stay_close_and_shared_ones_stay_exact(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(rng.uniform(-50, 50), 10 ** rng.uniform(-3, 3), 2000))
    levels = np.array([0.01, 0.5, 0.99])
    assert np.abs(x.searchsorted(round_quantiles(x, levels)) / x.size - levels).max() < 0.006
    least, most = round_range(x)
    assert x[0] - np.ptp(x) / 2 < least < x[0] < x[-1] < most < x[-1] + np.ptp(x) / 2
    assert round_range(np.repeat([0.37, 1.21], 5)).tolist() == [0.37, 1.21]
