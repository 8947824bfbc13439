"""Format 1's estimates, certificates, tables, paths and file schemas."""

from itertools import pairwise

import numpy as np

from marginwise.storage.entries import number
from marginwise.storage.format_1.nodes import Json, Node


def estimate(node: Node) -> Json:
    return {name: node[name].number() for name in ("value", "low", "high")}


def performance(node: Node) -> Json:
    return {
        "n_rows": node["n_rows"].scalar(int),
        "baseline_error": node["baseline_error"].number(),
        **{name: estimate(node[name]) for name in ("error", "cost", "reject_rate", "accepted_error")},
        **{name: node[name].numbers(2) for name in ("confusion", "calibration", "risk_coverage")},
        **dict.fromkeys(["baseline_cost", "per_class", "subgroups", "periods"]),
        "measures": [],
        "curves": [],
    }


def certificate(node: Node) -> Json:
    if node.is_null:
        return None
    plain = ("certified", "max_error", "confidence", "n_rows", "n_accepted", "n_errors", "message")
    return {"threshold": node["threshold"].number(), **{name: node[name].scalar() for name in plain}}


def column(name: Json, array: Node) -> Json:
    dtype = array.parts("array", 3)[0].scalar(str)
    if dtype.startswith("float"):
        return {"type": "number", "name": name, "values": array.numbers(1)}
    kind = "count" if dtype.startswith("int") else "flag" if dtype == "bool" else "text"
    return {"type": kind, "name": name, "values": array.array(1, object).tolist()}


def table(frame: Node, only: tuple[str, ...] | None = None) -> Json:
    arrays, _, _, names = frame.parts("frame", 4)
    if len(list(arrays)) != len(list(names)):
        raise frame.wrong("a frame with a name for each column")
    named = [(name.scalar(str), array) for name, array in zip(names, arrays, strict=True)]
    return [column(name, array) for name, array in named if only is None or name in only]


def index_column(frame: Node, name: str) -> Json:
    return {"type": "number", "name": name, "values": [value.number() for value in frame.parts("frame", 4)[1]]}


def path(node: Node) -> Json:
    n_points = node["alphas"].array(1).size
    totals = {"alpha": "alphas", "loss": "losses", "budget": "budgets", "bound": "_bounds"}
    columns = {name: node[old].sized(n_points) for name, old in totals.items()}
    n_outputs = node["_outputs"].scalar(int)
    intercepts = node["intercepts"].sized(n_points, *[n_outputs] * (n_outputs != 1)).reshape(n_points, n_outputs)
    values, places, starts, _ = node["coefs"].parts("sparse", 4)
    coefs = values.array(1)
    where = places.array(1, np.int64)
    borders = starts.places(coefs.size + 1)
    if borders.size != n_points + 1:
        raise node["coefs"].wrong("a matrix with a row for each alpha")
    points = [
        {
            **{name: number(own[at]) for name, own in columns.items()},
            "intercepts": intercepts[at].tolist(),
            "places": where[start:stop].tolist(),
            "coefficients": coefs[start:stop].tolist(),
        }
        for at, (start, stop) in enumerate(pairwise(borders))
    ]
    work = {name: count.scalar(int) for name, count in node["work"].pairs()}
    return {"kind": node["kind"].scalar(str), "points": points, "work": work, "max_gap": 1e-8}


def source(node: Node) -> Json:
    plain = ("name", "kind", "unit", "n_gaps", "n_levels")
    fields = [
        {"levels": [level.scalar(str) for level in field["levels"]], **{name: field[name].scalar() for name in plain}}
        for field in node["fields"]
    ]
    conventions = [] if node["conventions"].is_null else node["conventions"].pairs()
    return {
        "fields": fields,
        **{name: node[name].scalar() for name in ("target", "is_subset", "description")},
        "conventions": {name: style.scalar(str) for name, style in conventions},
        "missing": [word.scalar(str) for word in node["options"]["missing"]],
        "letter_case": node["options"]["letter_case"].scalar(),
        "delimiter": None,
        "header_rows": None,
        "header": [],
    }
