"""A compile cache in any state gives the right answer. Each case is a new process with one tiny function."""

import os
import subprocess
import sys

import pytest

DECORATORS = {
    "plain": "from marginwise.support.compiling import compiled as decorator",
    "simplex": "from marginwise.solvers.simplex.compiled.jit import entry_point as decorator",
}
#: Files may grow to hold the index, but not the code.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"


class Project:
    def __init__(self, folder, decorator):
        self.folder = folder
        self.cache = folder / "cache"
        self.decorator = decorator
        self.write(factor=2)

    def write(self, factor):
        (self.folder / "tiny.py").write_text(f"{self.decorator}\n@decorator\ndef scale(x):\n    return {factor} * x\n")

    def run(self, after_import="pass"):
        """The function's result for 21, and whether its code came from the cache."""
        code = f"from tiny import scale; {after_import}; print(scale(21), len(scale.stats.cache_hits))"
        folders = dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(self.cache))
        command = [sys.executable, "-B", "-W", "error", "-c", code]
        process = subprocess.run(command, cwd=self.folder, env=os.environ | folders, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        result, hits = process.stdout.split()
        return int(result), hits == "1"


@pytest.fixture(params=DECORATORS)
def project(request, tmp_path):
    return Project(tmp_path, DECORATORS[request.param])


def zero_the_machine_code(content):
    """The file keeps its length, and still unpickles."""
    start = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else len(content) // 8
    return content[:start] + bytes(256) + content[start + 256 :]


def test_damaged_files_are_compiled_again_and_replaced(project):
    assert project.run() == (42, False)
    for pattern, damage in [
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", zero_the_machine_code),
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: b"not a pickle"),
    ]:
        (path,) = project.cache.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert project.run() == (42, False)
    assert project.run() == (42, True)


@pytest.mark.skipif(os.name != "posix", reason="Windows has one more cache folder, which no variable moves")
def test_no_folder_is_writable(project):
    # A file in a folder's place stops even the root user, whom permissions do not.
    project.cache.touch()
    (project.folder / "__pycache__").touch()
    assert project.run() == (42, False)
    assert not list(project.folder.rglob("*.nbi"))


def test_the_folder_becomes_unwritable_after_import(project):
    assert project.run("import shutil; shutil.rmtree('cache'); open('cache', 'w').close()") == (42, False)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_neither_stops_the_call_nor_brings_back_older_code(project):
    assert project.run() == (42, False)
    project.write(factor=10)
    assert project.run(FULL_DISK) == (210, False)
    assert project.run() == (210, False)


#: Ctrl-C during LLVM's work is noticed in the first Python code to run, which is this call back from it.
CTRL_C_IN_LLVM = """
import _thread, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from llvmlite.binding import executionengine as engine
read = engine.string_at

def interrupted(*arguments):
    engine.string_at = read
    _thread.interrupt_main()
    return read(*arguments)

engine.string_at = interrupted
try:
    scale(21)
    time.sleep(1)
except KeyboardInterrupt:
    pass
else:
    raise SystemExit("Ctrl-C was lost.")
"""


def test_ctrl_c_in_a_call_back_from_the_compiler_is_not_lost_and_harms_nothing(project):
    assert project.run(f"exec({CTRL_C_IN_LLVM!r})")[0] == 42
    assert project.run()[0] == 42
