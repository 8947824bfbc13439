"""Format 1 held each estimator as its attributes, under the name of its class."""

import math
from collections.abc import Callable

import numpy as np

from marginwise.storage.format_1 import formulas, results
from marginwise.storage.format_1.formulas import OldDictionary, classes, header
from marginwise.storage.format_1.nodes import Json, Node
from marginwise.storage.kinds import SPLITTERS


def _left_out(node: Node) -> Json:
    return {name: reason.scalar(str) for name, reason in node["left_out_"].pairs()}


def _objectives(node: Node) -> Json:
    return node["objective_"].numbers(1) if node["objective_"].tag == "array" else [node["objective_"].number()]


def _kernel(node: Node) -> Json:
    return None if node.is_null else {name: node[name].scalar() for name in ("kind", "degree", "gamma", "power")}


def _adaptive(node: Node) -> Json:
    reference = {
        **{name: node[f"{name}_"].scalar() for name in ("dictionary", "multiclass", "route", "alpha", "gap")},
        "candidates": results.table(node["cv_results_"]),
        "path": [results.index_column(node["coef_path_"], "alpha"), *results.table(node["coef_path_"])],
    }
    return {
        "type": "adaptive",
        "formula": formulas.adaptive_formula(node),
        "fold_shares": node["_stability"].numbers(1),
        "class_shares": node["class_shares_"].array(1).clip(0, 1).tolist(),
        "left_out": _left_out(node),
        "notes": [],
        "performance": results.performance(node["performance_"]),
        "certificate": results.certificate(node["certificate_"]),
        "frontier": None,
        "reference": reference,
        "baseline": None,
        "spreads": [],
        "yardstick": None,
    }


def _linear(node: Node) -> Json:
    numbers = {"alpha": node["alpha_"].number(), "objectives": _objectives(node), "gap": node["gap_"].number()}
    return {"type": "linear", "formula": formulas.linear_formula(node), **numbers}


def _tuned_linear(node: Node) -> Json:
    return {
        "type": "tuned_linear",
        "fit": _linear(node),
        "loss": "hinge",
        "budget": None,
        "error": results.estimate(node["error_"]),
        "cost": results.estimate(node["cost_"]),
        "paths": [results.path(path) for path in ([node["path_"]] if node["path_"].tag else node["path_"])],
        "candidates": [results.column(name, array) for name, array in node["cv_results_"].pairs()],
    }


def _kernel_machine(node: Node) -> Json:
    return {
        "type": "kernel_machine",
        "header": header(node),
        "classes": classes(node["classes_"]),
        "margin_rule": formulas.margin_rule(node["_scheme"], node["_present"]),
        "kernel": _kernel(node["_kernel"]),
        "support": node["support_"].array(1, np.int64).tolist(),
        "support_vectors": node["support_vectors_"].numbers(2),
        "coefficients": node["dual_coef_"].numbers(2),
        "intercepts": node["intercept_"].numbers(1),
        "objectives": _objectives(node),
        "gap": node["gap_"].number(),
    }


def _tree(node: Node) -> Json:
    names = {"axis": "axes", "cut": "cuts", "child": "children", "action": "actions", "label": "labels"}
    n_nodes = node["tree_"]["axes"].array(1).size
    columns = [node["tree_"][old].sized(n_nodes).astype(np.int64).tolist() for old in names.values()]
    return {
        "type": "tree",
        "header": header(node),
        "classes": classes(node["classes_"]),
        "bounds": node["bounds_"].numbers(2),
        "depth": node["depth_"].scalar(int),
        "nodes": [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)],
        "max_leaves": node["dimension_"].scalar(int),
        "candidates": results.table(node["results_"]),
    }


def _reject_option(node: Node) -> Json:
    return {
        "type": "reject_option",
        "estimator": _estimator(node["estimator_"]),
        "classes": classes(node["classes_"]),
        "calibration": formulas.calibration(node["_calibration"]),
        "rule": formulas.rule(node["_rule"]),
        "certificate": results.certificate(node["certificate_"]),
    }


def _search(node: Node) -> Json:
    return {
        "type": "search",
        "estimator": _estimator(node["best_estimator_"]),
        "best": node["best_index_"].scalar(int),
        "scale": node["scale_"].number(),
        "is_nested": node["nested_"].scalar(),
        "candidates": results.table(node["results_"], ("risk", "penalty", "criterion")),
    }


def _cuts(node: Node) -> Json:
    return {
        "type": "cuts",
        "header": header(node),
        "classes": classes(node["classes_"]),
        "cuts": node["member_"].numbers(1),
    }


def _cells(node: Node) -> Json:
    borders, actions = node["member_"].parts("tuple", 2)
    return {
        "type": "cells",
        "header": header(node),
        "borders": borders.numbers(2),
        "actions": actions.array(1, np.int64).tolist(),
        "outcomes": classes(node["classes_" if node.tag == "Histogram" else "values_"]),
    }


def _additive(node: Node) -> Json:
    dictionary = OldDictionary(node["_columns"], node["_dictionary"])
    factors = [factor for term in dictionary.terms for factor in term]
    return {
        "type": "additive",
        "header": header(node),
        "inputs": dictionary.inputs,
        "factors": factors,
        "left_out": _left_out(node),
    }


def _polynomial(node: Node) -> Json:
    return {"type": "polynomial", "header": header(node)}


def _haar(node: Node) -> Json:
    return {
        "type": "haar",
        "header": header(node),
        "levels": node["levels_"].scalar(int),
        "bounds": node["bounds_"].numbers(2),
    }


def _sections(node: Node) -> Json:
    return {
        "type": "sections",
        "header": header(node),
        "kernel": _kernel(node["_kernel"]),
        "landmark_rows": node["landmark_rows_"].array(1, np.int64).tolist(),
        "landmarks": node["landmarks_"].numbers(2),
    }


def _eigenfunctions(node: Node) -> Json:
    arrays = {"eigenvalues": node["eigenvalues_"].numbers(1), "projection": node["_projection"].numbers(2)}
    return {"type": "eigenfunctions", "sections": _sections(node), **arrays}


_KINDS: dict[str, tuple[str, Callable[[Node], Json] | None]] = {
    "AdaptiveClassifier": ("adaptive_classifier", _adaptive),
    "SparseSVC": ("sparse_svc", _linear),
    "SparseSVCCV": ("sparse_svc_cv", _tuned_linear),
    "KernelSVC": ("kernel_svc", _kernel_machine),
    "DyadicTreeClassifier": ("dyadic_tree", _tree),
    "RejectOptionClassifier": ("reject_option", _reject_option),
    "PenalizedSearch": ("penalized_search", _search),
    "Threshold": ("threshold", _cuts),
    "Intervals": ("intervals", _cuts),
    "Histogram": ("histogram", _cells),
    "Regressogram": ("regressogram", _cells),
    "Additive": ("additive", _additive),
    "Polynomial": ("polynomial", _polynomial),
    "Haar": ("haar", _haar),
    "KernelSections": ("kernel_sections", _sections),
    "KernelEigenfunctions": ("kernel_eigenfunctions", _eigenfunctions),
    "Pipeline": ("pipeline", None),
    "FrozenEstimator": ("frozen", None),
}


def _estimator(node: Node) -> Json:
    if node.tag not in _KINDS:
        raise node.wrong(f"an estimator, and not {node.tag or type(node.content).__name__}")
    kind, state = _KINDS[node.tag]
    fields = node.fields()
    # Attributes with no underscore at either end are the parameters.
    parameters = {name: _value(field) for name, field in fields.items() if name == name.strip("_")}
    if kind == "adaptive_classifier":  # With these, fitting it again gives the same kind of model.
        parameters |= {"max_terms": None, "loss": "hinge"}
        parameters |= dict.fromkeys(
            ["monotone", "keep", "knots", "pos_label", "min_sensitivity", "min_specificity", "allow"]
        )
    if kind in ("sparse_svc", "sparse_svc_cv"):
        parameters |= {"loss": "hinge", "l1_ratio": 1.0}
    if kind == "sparse_svc_cv":
        parameters |= {"budgets": None}
    outputs = dict(fields["_sklearn_output_config"].pairs()) if "_sklearn_output_config" in fields else {}
    is_fitted = any(name.endswith("_") for name in fields)
    return {
        "type": "estimator",
        "kind": kind,
        "parameters": parameters,
        "output": outputs["transform"].scalar(str) if "transform" in outputs else None,
        "fitted": state(node) if state and is_fitted else None,
    }


def _array(node: Node) -> Json:
    dtype, shape, entries = node.parts("array", 3)
    items = [_value(entry) for entry in entries]
    if not any(isinstance(item, dict) and item["type"] != "float" for item in items):
        return {"type": "array", "dtype": dtype.content, "shape": shape.content, "items": items}
    # An array of estimators or of splits becomes nested lists.
    sizes = [size.scalar(int) for size in shape]
    if min(sizes, default=1) < 1 or math.prod(sizes) != len(items):
        raise node.wrong("an array whose entries fit its shape")
    for size in reversed(sizes):
        items = [{"type": "list", "items": items[at : at + size]} for at in range(0, len(items), size)]
    return items[0]


def _value(node: Node) -> Json:
    match node.tag:
        case "" if not isinstance(node.content, list):
            return node.content
        case "float":
            return {"type": "float", "value": node.content}
        case "" | "tuple":
            return {"type": node.tag or "list", "items": [_value(item) for item in node]}
        case "dict":
            return {"type": "dict", "items": [[key, _value(item)] for key, item in node.pairs()]}
        case "array":
            return _array(node)
        case "series":
            values, index = node.parts("series", 2)
            return {"type": "series", "index": index.content, "values": _value(values)}
        case "frame":
            arrays, index, index_name, names = node.parts("frame", 4)
            labels = {"index": index.content, "index_name": index_name.content, "names": names.content}
            return {"type": "frame", **labels, "columns": list(map(_value, arrays))}
        case "random":
            _, key, position, has_gaussian, gaussian = Node(node.content, node.place).parts("tuple", 5)
            state = {"key": key.array(1, np.int64).tolist(), "position": position.content}
            return {"type": "random_state", **state, "gaussian": gaussian.content if has_gaussian.content else None}
    if node.tag in SPLITTERS:
        return {
            "type": "splitter",
            "name": node.tag,
            "parameters": {name: _value(one) for name, one in node.fields().items()},
        }
    return _estimator(node)


def migrate(content: Json) -> Json:
    """The content of a file of format 2, from that of a file of format 1."""
    node = Node(content, "model")
    saved = _estimator(node)
    source = results.source(node["file_schema_"]) if node.has("file_schema_") else None
    if source and "formula" in (saved["fitted"] or ()):
        formulas.add_notations(saved["fitted"]["formula"], source)
    return {"saved": saved, "source": source}
