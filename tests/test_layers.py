import ast
from pathlib import Path

import marginwise

#: A module may import from its own line and from those below it.
LAYERS = [
    ["__main__"],
    ["cli"],
    ["report", "plots"],
    ["export"],
    ["storage"],
    ["readers"],
    ["estimators"],
    ["learning"],
    ["selection"],
    ["dictionaries"],
    ["solvers"],
    ["formula"],
    ["decisions", "metrics"],
    ["tables"],
    ["theory"],
    ["support"],
]
ROOT = Path(marginwise.__file__).parent


def imports():
    """Yield (the importing part of the package, the imported module)."""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if part != "__init__" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, prefix + alias.name) for alias in node.names)


def test_imports_point_down():
    depth = {name: at for at, names in enumerate(LAYERS) for name in names} | {"__version__": len(LAYERS)}
    depth |= dict.fromkeys(marginwise.__all__, depth["estimators"])
    own = [(part, module.split(".")[1]) for part, module in imports() if module.startswith("marginwise.")]
    assert {(part, other) for part, other in own if depth[other] < depth[part]} == set()


def test_the_solvers_know_neither_scikit_learn_nor_pandas():
    assert {module.split(".")[0] for part, module in imports() if part == "solvers"}.isdisjoint({"sklearn", "pandas"})
