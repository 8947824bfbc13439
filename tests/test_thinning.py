"""A very long training file is thinned evenly, with a note, and without losing a rare class."""

import numpy as np
import pandas as pd
import pytest

from marginwise.readers import sheets, thinning
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_training


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_ROWS", 20_000)
    monkeypatch.setattr(thinning, "RARE_CLASS", 300)
    monkeypatch.setattr(sheets, "CELLS_AT_ONCE", 8_000)


def read(tmp_path, y, all_rows=False):
    rows = np.arange(len(y))
    table = pd.DataFrame({"place": rows + 0.5, "day": np.array([*"mtwhfsu"])[rows % 7], "name": rows, "y": y})
    table.assign(name="n" + table["name"].astype(str)).to_csv(tmp_path / "long.csv", index=False)
    return read_training(str(tmp_path / "long.csv"), ReadOptions(), "y", all_rows=all_rows)[0]


def test_the_sample_is_even_and_its_rows_are_whole(tmp_path):
    y = np.where(np.arange(100_000) < 30_000, "early", "late")
    train = read(tmp_path, y)
    rows = (train.X["place"] - 0.5).astype(int)
    assert 10_000 <= len(rows) <= 20_000
    assert np.ptp(np.bincount(rows // 10_000)) <= 5
    assert np.ptp(train.X["day"].value_counts()) <= 20
    assert (train.y.to_numpy() == y[rows]).all()
    assert (train.X["name"].astype(str) == "n" + rows.astype(str)).all()
    assert len(train.columns[2].levels) == len(rows)
    assert train.facts.sample_weight is None
    assert f"has 100,000 rows, of which an even sample of {len(rows):,} is used" in train.notes[0]


def test_a_rare_class_is_kept_whole_and_weighed_back(tmp_path):
    y = np.random.default_rng(0).choice(["common", "few", "rare"], 100_000, p=[0.988, 0.01, 0.002])
    train = read(tmp_path, y)
    totals = pd.Series(train.facts.sample_weight).groupby(train.y.to_numpy()).sum()
    assert (train.y == "rare").sum() == totals["rare"] == (y == "rare").sum()
    assert totals["common"] == pytest.approx((y == "common").sum(), rel=0.01)
    # About 125 rows are drawn, so three standard errors are a quarter.
    assert totals["few"] == pytest.approx((y == "few").sum(), rel=0.25)


@pytest.mark.parametrize(("n_rows", "all_rows"), [(20_000, False), (50_000, True)])
def test_otherwise_every_row_is_read(tmp_path, n_rows, all_rows):
    train = read(tmp_path, np.arange(n_rows) % 2, all_rows)
    assert len(train.y) == n_rows
    assert not train.notes
