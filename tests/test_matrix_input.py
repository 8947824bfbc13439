"""No estimator takes a frame's rows or columns in another order, or a column in a unit that nobody chose."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

import marginwise as mw
from marginwise import dictionaries, selection

X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
Y = (X["a"] > 0.5).astype(int)
MATRIX_FITS = {
    "SparseSVC": mw.SparseSVC().fit,
    "SparseSVCCV": mw.SparseSVCCV().fit,
    "KernelSVC": mw.KernelSVC().fit,
    "DyadicTreeClassifier": mw.DyadicTreeClassifier().fit,
    "Histogram": selection.Histogram(2).fit,
    "Regressogram": selection.Regressogram(2).fit,
    "hinge_path": mw.hinge_path,
}
FITS = {
    **MATRIX_FITS,
    "AdaptiveClassifier": mw.AdaptiveClassifier().fit,
    "RejectOptionClassifier": mw.RejectOptionClassifier(LogisticRegression()).fit,
    "PenalizedSearch": selection.PenalizedSearch(selection.Intervals(), {"k": [1]}).fit,
}


@pytest.mark.parametrize("name", FITS)
def test_an_index_in_another_order_is_refused(name):
    with pytest.raises(ValueError, match=r"y.loc\[X.index\].*y.to_numpy\(\)"):
        FITS[name](X, Y[::-1])
    with pytest.raises(ValueError, match="sample_weight has the index of X in another order"):
        FITS[name](X, Y, sample_weight=X["b"][::-1])


def test_groups_in_another_order_are_refused_and_an_unrelated_index_is_not():
    with pytest.raises(ValueError, match="groups has the index"):
        mw.AdaptiveClassifier().fit(X, Y, groups=Y[::-1])
    assert selection.Histogram(2).fit(X.set_axis(X.index + 7), Y).score(X, Y) > 0.9


@pytest.mark.parametrize("name", MATRIX_FITS)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda frame: frame.astype(object)])
def test_dates_and_durations_are_refused_by_name(name, convert):
    with pytest.raises(ValueError, match="'b' holds dates"):
        MATRIX_FITS[name](convert(X.assign(b=pd.date_range("2020", periods=40))), Y)
    with pytest.raises(ValueError, match="'b' holds durations"):
        MATRIX_FITS[name](convert(X.assign(b=pd.to_timedelta(range(40), "h"))), Y)


@pytest.mark.parametrize("names", [["a", "b"], [0, 1], [1, 0], [2019, 2020]])
def test_columns_in_another_order_are_refused_also_after_saving(names, tmp_path):
    frame = X.set_axis(names, axis=1)
    model = dictionaries.Polynomial().fit(frame)
    mw.save(model, tmp_path / "model.json")
    for own in (model, mw.load(tmp_path / "model.json")):
        assert_array_equal(own.transform(frame), dictionaries.Polynomial().fit_transform(X.to_numpy()))
        with pytest.raises(ValueError, match="order"):
            own.transform(frame[names[::-1]])
