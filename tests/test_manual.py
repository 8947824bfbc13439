"""Every Python example and every marginwise command in the README and the manual runs, and prints what is shown."""

import subprocess
import sys

import pytest

from tests.manual import PAGES, ROOT, agrees, as_shown, examples_of, run_page, shows_output


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if shows_output(page)], ids=name_of)
def test_a_page_shows_its_real_output(page):
    for example, output in run_page(page):
        if example["shown"] is not None:
            found = as_shown(output, example["shown"])
            assert agrees(example["shown"], found), f"If this is right, run `make docs-output`:\n{found}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page) and not shows_output(page)], ids=name_of)
def test_examples_run(page):
    assert run_page(page)


FORMULA = "score = -1.72\n+3.67 * ramp(age, 25, 60)\n+2.62 * (job = clerk)\n"


@pytest.mark.parametrize(
    ("output", "is_same"),
    [
        (FORMULA.replace("3.67", "3.71").replace(" * ", "  *  "), True),
        (FORMULA.replace("+3.67", "-3.67"), False),
        (FORMULA.replace("60", "70"), False),
        (FORMULA.replace("clerk", "skilled"), False),
        (FORMULA + "+0.30 * (noise > 0)\n", False),
        ("", False),
    ],
    ids=["rounding", "sign", "knot", "level", "extra term", "nothing"],
)
def test_shown_output_may_differ_only_by_rounding(output, is_same):
    assert agrees(FORMULA, output) == is_same


def test_the_manual_builds_without_warnings(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "max_reject_rate" in (tmp_path / "api" / "index.html").read_text("utf-8")
