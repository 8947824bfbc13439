import ast
from graphlib import TopologicalSorter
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
    ["learning.fit", "learning.revise"],
    ["learning.assess"],
    ["learning.effects"],
    ["learning.tall"],
    ["learning.finish"],
    ["learning.shorten"],
    ["learning.reference"],
    ["learning.prepare"],
    ["learning.terms"],
    ["learning.targets"],
    ["learning.data"],
    ["learning.tuning", "learning.__init__"],
    ["svm"],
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
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")}


def imports():
    """Yield (the importing module, the imported name), wherever in the module the import stands."""
    for module, path in MODULES.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if module != "__init__" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + alias.name) for alias in node.names)


def own_imports():
    return [(module, name.removeprefix("marginwise.")) for module, name in imports() if name.startswith("marginwise.")]


def part(name):
    return ".".join(name.split(".")[: 2 if name.startswith("learning.") else 1])


def test_imports_point_down():
    depth = {name: at for at, names in enumerate(LAYERS) for name in names} | {"__version__": len(LAYERS)}
    depth |= dict.fromkeys(marginwise.__all__, depth["estimators"])
    assert {(module, name) for module, name in own_imports() if depth[part(name)] < depth[part(module)]} == set()


def test_the_fit_and_the_formula_have_no_import_circle():
    sorter = TopologicalSorter()
    for module, name in own_imports():
        if module.startswith(("learning.", "svm.", "formula.")):
            sorter.add(module, name if name in MODULES else name.rpartition(".")[0])
    assert "learning.fit" in list(sorter.static_order())


def test_only_the_targets_know_which_kind_they_are():
    kinds = ("classes", "hinge", "numbers", "mean", "huber", "quantile")
    prefixes = tuple(f"learning.targets.{kind}." for kind in kinds)
    users = {part(module) for module, name in own_imports() if name.startswith(prefixes)}
    assert users == {"learning.targets", "estimators"}


def test_the_solvers_know_neither_scikit_learn_nor_pandas():
    libraries = {name.split(".")[0] for module, name in imports() if part(module) == "solvers"}
    assert libraries.isdisjoint({"sklearn", "pandas"})
