import shlex

import pytest
from click.testing import CliRunner

from marginwise.cli.app import app
from tests.conftest import loan_table

FIT = "--target status --dictionary linear --jobs 1"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds clean.csv and test.csv."""
    monkeypatch.chdir(tmp_path)
    loan_table().to_csv("clean.csv", index=False)
    loan_table(200, 1).to_csv("test.csv", index=False)

    def invoke(command, status=0, stdin=None):
        result = CliRunner().invoke(app, shlex.split(command), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def refuses(run):
    """Checks that a command ends with status 2 and one line that has these words."""

    def check(command, *words):
        *notes, last = run(command, 2).stderr.splitlines()
        assert all(line.startswith(("Note:", "Compiling")) for line in notes)
        assert all(word in last for word in ("Error:", *words)), last

    return check
