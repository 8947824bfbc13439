"""Print the oldest version of each dependency that pyproject.toml allows, as requirements for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    floor = re.match(r"([\w.-]+)>=([\d.]+)", requirement)
    if floor is None:
        raise SystemExit(f"pyproject.toml gives no floor for {requirement!r}.")
    print(f"{floor[1]}=={floor[2]}")
