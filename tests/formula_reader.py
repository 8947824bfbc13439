"""Evaluates the text of ``formula()`` on a table, knowing nothing of the package but that text."""

import re

import numpy as np
import pandas as pd


def read_formula(text, table):
    """Return (labels, rejected, probabilities by class)."""
    inputs = {
        name: table[name].astype(object) if table[name].dtype.kind not in "ifM" else table[name] for name in table
    }
    is_missing = {name: column.isna() for name, column in inputs.items()}
    for name in re.findall(r"^(\w+) is in days since 1970-01-01", text, re.M):
        inputs[name] = (inputs[name] - pd.Timestamp("1970-01-01")).dt.days
    for name, value in re.findall(r"^A missing (\w+) counts as (.*)\.$", text, re.M):
        inputs[name] = inputs[name].fillna(float(value))
    for name, kept, spares, other in re.findall(
        r"^Any (\w+) other than (.*?)(, but not a missing one,)? counts as (.*)\.$", text, re.M
    ):
        stays = inputs[name].isin(eval(f"[{kept}]")) | (is_missing[name] & bool(spares))
        inputs[name] = inputs[name].where(stays, other.strip("'"))

    values = {}

    def evaluate(expression):
        expression = re.sub(r"\b(score|logit|P|cost)\[[^]]*\]|\bscore\b", lambda m: f"values[{m[0]!r}]", expression)
        expression = re.sub(r"\((\w+) is missing\)", r"is_missing['\1']", expression)
        expression = re.sub(r"\((\w+) (?:= |is )([^)]*)\)", lambda m: f"({m[1]} == {m[2]!r})", expression)
        functions = {
            "max": lambda *parts: np.max(np.broadcast_arrays(*parts), axis=0),
            "min": lambda *parts: np.min(np.broadcast_arrays(*parts), axis=0),
            "clip": lambda score: np.clip(score, -1, 1),
            "exp": np.exp,
        }
        result = eval(expression, {"values": values, "is_missing": is_missing, **functions, **inputs})
        return np.broadcast_to(np.asarray(result, dtype=float), len(table))

    def group(prefix):
        return {key[len(prefix) + 1 : -1]: value for key, value in values.items() if key.startswith(f"{prefix}[")}

    for line in text.replace("\n  ", " ").splitlines():
        if line.startswith("P[class] is exp(logit[class]) divided by the sum"):
            total = sum(map(np.exp, group("logit").values()))
            values.update({f"P[{name}]": np.exp(logit) / total for name, logit in group("logit").items()})
        elif match := re.fullmatch(r"((?:score|logit|P|cost)(?:\[[^]]*\])?) = (.*)", line):
            values[match[1]] = evaluate(match[2])

    proba, costs = pd.DataFrame(group("P")).sort_index(axis=1), pd.DataFrame(group("cost"))
    labels = proba.idxmax(axis=1) if "with the largest P." in text else costs.idxmin(axis=1)
    values["P[predicted]"] = proba.to_numpy()[np.arange(len(table)), proba.columns.get_indexer(labels)]
    values["cost[predicted]"] = costs.min(axis=1)
    rejected = np.full(len(table), "Leave every row undecided" in text)
    if match := re.search(r"^Leave the row undecided if (.*)\.$", text, re.M):
        rejected = evaluate(re.sub(r"(.*) <= score <= (.*)", r"(\1 <= score) & (score <= \2)", match[1])) > 0
    return labels.to_numpy(), rejected, proba
