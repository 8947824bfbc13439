import base64
import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from marginwise import AdaptiveClassifier, ScorecardClassifier, metrics, plots
from marginwise.report import Report
from marginwise.theory import CorrelatedGaussians
from tests.conftest import loan_table

NAMES = {"rate": "<script>alert(1)</script>", "income": "$x^$", "job": "_hidden 漢字"}
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def fitted():
    train, test = (loan_table(400, seed).rename(columns=NAMES) for seed in (0, 1))
    labels = {"good": "<b>$a^$</b>", "bad": "b"}
    y, y_test = train.pop("status").map(labels), test.pop("status").map(labels)
    return AdaptiveClassifier("additive", reject_cost=0.25).fit(train, y), test, y_test


def test_users_text_is_text_in_the_page_and_its_pictures(fitted):
    page = Report(*fitted).html()
    assert "<script" not in page
    assert html.escape(NAMES["rate"]) in page
    assert not re.search(r"(src|href)=\"(?!data:)|url\(|@import", page)
    drawings = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r"base64,([^\"]+)", page)]
    texts = {"".join(text.itertext()) for drawing in drawings for text in drawing.findall(".//{*}text")}
    assert {*NAMES.values(), "<b>$a^$</b>", "undecided"} <= texts
    assert "<script" not in Report(fitted[0])._repr_html_()


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")
@pytest.mark.parametrize(("width", "kind"), [(360, "card"), (360, "classes"), (1280, "formula")])
def test_the_page_and_its_formula_fit_the_window_and_every_picture_loads(fitted, width, kind, tmp_path):
    model, X, y = fitted
    if kind == "card":
        model = ScorecardClassifier().fit(X, y)
    elif kind == "classes":
        y = pd.qcut(X[NAMES["rate"]].rank(method="first"), 6, labels=False).map("class number {}".format)
        model = AdaptiveClassifier("linear").fit(X, y)
    probe = """<script>onload = () => {
        const page = frames[0].document, pictures = [...page.images];
        const loaded = pictures.filter(picture => picture.naturalWidth);
        const hidden = [...page.querySelectorAll(".whole .figures")].map(
            box => box.scrollWidth - box.clientWidth + box.scrollHeight - box.clientHeight);
        const edges = line => [...line.querySelectorAll(".number")].map(cell => cell.getBoundingClientRect().right);
        for (const table of page.querySelectorAll(".whole table"))  // Each number stands under its own title.
            for (const line of table.rows)
                hidden.push(...edges(line).map((edge, at) => Math.round(Math.abs(edge - edges(table.rows[0])[at]))));
        document.title = [page.documentElement.scrollWidth, loaded.length, pictures.length, Math.max(...hidden)];
    }</script>"""
    frame = f'<iframe style="width:{width}px;border:0" srcdoc="{html.escape(Report(model, X, y).html())}"></iframe>'
    (tmp_path / "frame.html").write_text(f"<meta charset=utf-8><title></title>{frame}{probe}", encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags, "--dump-dom", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    scroll_width, loaded, pictures, hidden = map(int, re.search(r"<title>(.*?)</title>", dom)[1].split(","))
    assert scroll_width <= width
    assert hidden == 0
    assert loaded == pictures >= 9


@pytest.mark.filterwarnings("ignore:Glyph")
def test_displays_draw_the_models_own_numbers(fitted):
    model, X, y = fitted
    counts = plots.ConfusionDisplay.from_estimator(model, X, y).ax_.texts
    assert [int(text.get_text()) for text in counts] == metrics.confusion_matrix(
        y, model.decide(X)
    ).to_numpy().ravel().tolist()
    curve = plots.RiskCoverageDisplay.from_estimator(model, X, y).ax_.lines[0]
    assert_allclose(curve.get_xydata()[-1], [1, 1 - model.score(X, y)])
    line = plots.EffectsDisplay.from_estimator(model, "$x^$").ax_.lines[0]
    inside = X["$x^$"].between(*line.get_xdata()[[0, -1]])
    shares = model.explain(X, centered=True)["$x^$"]
    at_points = X.iloc[[0] * line.get_xdata().size].assign(**{"$x^$": line.get_xdata()})
    assert_allclose(line.get_ydata(), model.explain(at_points, centered=True)["$x^$"], atol=1e-6)
    # A log ramp over a factor r is drawn as 39 chords, each off by at most log(r) / (8 * 39 ** 2) of its height.
    chord_error = np.ptp(line.get_ydata()) * np.log(line.get_xdata()[-1] / line.get_xdata()[0]) / (8 * 39**2)
    assert_allclose(np.interp(X["$x^$"], *line.get_data())[inside], shares[inside], atol=1.001 * chord_error)
    for display in (
        plots.CalibrationDisplay,
        plots.CoefficientPathDisplay,
        plots.ErrorCurveDisplay,
        plots.FrontierDisplay,
        plots.StabilityDisplay,
    ):
        drawn = display.from_estimator(model)
        drawn.figure_.canvas.draw()
        assert drawn.ax_.has_data()
    pyplot.close("all")


def test_the_pictures_of_quality_do_not_come_from_fitted_rows():
    """On wide data the model makes no error on its own rows, and many on others."""
    X, y = CorrelatedGaussians(400).sample(100, 0)
    model = AdaptiveClassifier().fit(X, y)
    confusion = model.performance_.confusion
    assert confusion.sum() == 100
    assert 1 - np.trace(confusion) / 100 > 1 - model.score(X, y) + 0.08
