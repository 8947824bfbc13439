"""Run the examples in the README and the manual, and compare or rewrite the output that they show.

A ``python`` or ``sh`` block is an example, and a ``text`` block directly after it is its standard output. If that ends
with a line of three dots, it shows only the first paragraphs. ``python -m tests.manual`` rewrites every such block.
"""

import contextlib
import difflib
import io
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from click.testing import CliRunner

from marginwise.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?")
MORE = "...\n"


def examples_of(page):
    return list(EXAMPLE.finditer(page.read_text("utf-8")))


def shows_output(page):
    return any(example["shown"] is not None for example in examples_of(page))


def run_page(page):
    """Each example of the page with its output. They share their variables and an empty folder, as a reader's would."""
    names = {"__name__": "example"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        return [(example, _run(example, names, page)) for example in examples_of(page)]


def _run(example, names, page):
    if example["language"] == "sh":
        return "".join(_run_command(line) for line in example["code"].replace("\\\n", "").splitlines())
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(example["code"], str(page), "exec"), names)
    return output.getvalue()


def _run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "marginwise", f"Only marginwise is run. Put {program} in a console block."
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_shown(output, shown):
    """As much of the output as the page shows."""
    output = "".join(line.rstrip() + "\n" for line in output.strip("\n").splitlines())
    if not shown.endswith(MORE):
        return output
    paragraphs = output.rstrip().split("\n\n")[: shown.count("\n\n") + 1]
    return "\n\n".join(paragraphs) + "\n" + MORE


def agrees(shown, output):
    """Whether the output is what the page shows, but for what rounding on another machine can change.

    That can tip a near tie in the search, which moves a knot or exchanges a weak term. So numbers need only
    be close, and one line in five may have no match.
    """
    expected, found = ([line for line in text.splitlines() if line] for text in (shown, output))
    matcher = difflib.SequenceMatcher(None, [*map(_words, expected)], [*map(_words, found)], autojunk=False)
    pairs = [(expected[i + k], found[j + k]) for i, j, size in matcher.get_matching_blocks() for k in range(size)]
    n_matched = sum(all(map(_is_close, NUMBER.findall(a), NUMBER.findall(b))) for a, b in pairs)
    n_lines = max(len(expected), len(found))
    return n_lines - n_matched <= n_lines // 5


def _words(line):
    return tuple(NUMBER.sub("#", line).split())


def _is_close(shown, found):
    """Within 5%, or two units of the last decimal."""
    decimals = len(shown.partition(".")[2])
    expected, value = float(shown.replace(",", "")), float(found.replace(",", ""))
    return abs(value - expected) <= max(0.05 * abs(expected), 2.5 * 10.0**-decimals if decimals else 0)


def rewrite(page):
    text = page.read_text("utf-8")
    for example, output in reversed(run_page(page)):
        if example["shown"] is not None:
            start, end = example.span("shown")
            text = text[:start] + as_shown(output, example["shown"]) + text[end:]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in filter(shows_output, PAGES):
        rewrite(page)
