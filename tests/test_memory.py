import numpy as np
import psutil
import pytest

from marginwise import AdaptiveClassifier, AdaptiveRegressor
from marginwise.support import memory

GB = 10**9
MACHINE = 64 * GB
UNLIMITED_V1 = 9223372036854771712
CASES = {
    "v2 container": ("0::/", {"memory.max": 2 * GB}, 2 * GB),
    "v2 parent is tighter": ("0::/a/b", {"a/b/memory.max": 5 * GB, "a/memory.max": 3 * GB}, 3 * GB),
    "v2 no limit": ("0::/a", {"a/memory.max": "max"}, MACHINE),
    "v2 limit above the machine's": ("0::/", {"memory.max": 100 * GB}, MACHINE),
    "v2 another group's limit": ("0::/a", {"b/memory.max": GB}, MACHINE),
    "v1 container with the host's path": ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": GB}, GB),
    "v1 beside others": ("5:cpu:/b\n4:memory:/a:1\n0::/", {"memory/a:1/memory.limit_in_bytes": GB}, GB),
    "v1 no limit": ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED_V1}, MACHINE),
    "nonsense": ("what\n0::/", {"memory.max": ""}, MACHINE),
    "not Linux": (None, {}, MACHINE),
}


@pytest.fixture
def set_up_groups(tmp_path, monkeypatch):
    machine = psutil.virtual_memory()._replace(total=MACHINE)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUP_ROOT", tmp_path / "groups")

    def set_up(own, files):
        if own is not None:
            (tmp_path / "own").write_text(own + "\n")
        for name, content in files.items():
            path = tmp_path / "groups" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")

    return set_up


@pytest.mark.parametrize(("own", "files", "expected"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(own, files, expected, set_up_groups):
    set_up_groups(own, files)
    assert memory.total_memory() == expected


def test_an_array_too_large_for_the_container_is_refused(set_up_groups):
    set_up_groups("0::/", {"memory.max": 2 * GB})
    assert memory.fits_in_memory(0.5 * GB)
    with pytest.raises(MemoryError, match=r"The table would take 1\.5 GB, too much for the 2\.0 GB"):
        memory.require_memory(1.5 * GB, "The table", "Use fewer rows.")


@pytest.mark.parametrize("model", [AdaptiveClassifier(), AdaptiveRegressor()])
def test_a_table_that_cannot_fit_is_refused_with_its_size(model, monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda: 10**7)
    X = np.zeros((10_000, 100), dtype=np.int8)
    with pytest.raises(MemoryError, match="A table of 10,000 rows by 100 columns would take"):
        model.fit(X, np.arange(len(X)) % 2)
