"""Evaluates the text of a formula on a table, knowing nothing of the package but that text."""

import re

import numpy as np
import pandas as pd

NUMBER = r"[-+]?[\d.]+(?:e[-+]\d+)?"


def knot(text, column):
    return pd.Timestamp(text) if column.dtype.kind == "M" and "-" in text[1:] else float(text)


def in_days(column):
    return (column - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1) if column.dtype.kind == "M" else column


def with_combinations(text, table):
    """The text with a plain name for each ratio, sum and difference, and the table with those columns."""
    names = "|".join(re.escape(str(name)) for name in table)
    found = set(re.findall(rf"(?<!max\()\b({names}) ([-+/]) ({names})\b", text.split("\n\n")[0]))
    for at, (first, operation, second) in enumerate(sorted(found)):
        assert "is missing if either of its columns is" in text
        left, right = table[first].astype(float), table[second].astype(float)
        if operation == "/":
            assert "a negative value counts as 0, 0 / 0 is missing" in text
            left, right = left.clip(lower=0).abs(), right.clip(lower=0).abs()
        table = table.assign(**{f"combined{at}": eval(f"left {operation} right", {"left": left, "right": right})})
        name = re.escape(f"{first} {operation} {second}")
        text = re.sub(rf"\({name}\)|\b{name}\b", f"combined{at}", text)
    return text, table


def sum_of(text):
    """(the scores' names, their intercepts, a line for each term), without the headings and the figures beside it."""
    sums = re.sub(r"\n +\* ", " * ", text.split("\n\n")[0])
    sums = re.sub(r",\n +", ", ", sums)
    if sums.startswith("Each score"):
        _, names, intercepts, *lines = re.sub(r"(?m)^ +(rows |\d+ )?\|", "", sums).splitlines()
        names, intercepts = [f"score[{name}]" for name in re.split(r"  +", names.strip())], intercepts.split()
    else:
        head, *lines = re.sub(r"(?m)(  +(factor|x \S+))?(  +(rows|\d+))?$", "", sums).splitlines()
        names, intercepts = [head.split()[0]], [head.split(" = ")[-1]]
        if head.endswith(" * exp(score)"):
            intercepts = [np.log(float(intercepts[0].split()[0]))]
    return names, intercepts, [line for line in lines if " * " in line]


def factor(text, table, levels):
    """(its column's name, its values), where the column's value is known."""
    text = text[1:-1] if text.startswith("(") else text
    if match := re.fullmatch(r"ramp\((\w+), (.*), (.*)\)", text):
        x = table[match[1]]
        start, end = knot(match[2], x), knot(match[3], x)
        return match[1], ((x - start) / (end - start)).clip(0, 1)
    if match := re.fullmatch(r"logramp\((\w+), (.*), (.*)\)", text):
        start, end = float(match[2]), float(match[3])
        return match[1], np.log(table[match[1]].clip(*sorted([start, end])) / start) / np.log(end / start)
    if match := re.fullmatch(r"(\S+) < (\w+) <= (\S+)", text):
        x = table[match[2]]
        return match[2], (knot(match[1], x) < x) & (x <= knot(match[3], x))
    if match := re.fullmatch(r"(\w+) (>|<=) (.*)", text):
        x, value = table[match[1]], knot(match[3], table[match[1]])
        x = in_days(x) if isinstance(value, float) else x
        return match[1], x > value if match[2] == ">" else x <= value
    if match := re.fullmatch(r"(\w+) is (not )?missing", text):
        return match[1], table[match[1]].isna() != bool(match[2])
    if match := re.fullmatch(r"(\w+) is rare", text):
        return match[1], table[match[1]].notna() & ~table[match[1]].isin(levels[match[1]])
    if match := re.fullmatch(r"(\w+) (=|!=|in|not in) \{?(.*?)\}?", text):
        x, listed = table[match[1]], match[3].split(", ")
        is_in = (
            x.isin(map(float, listed)) if x.dtype.kind in "if" else x.astype(object).fillna("(missing)").isin(listed)
        )
        return match[1], is_in != (match[2] in ("!=", "not in"))
    name = next(name for name in table if re.search(rf"\b{name}\b", text))
    return name, eval(text, {"max": np.maximum, name: in_days(table[name])})


def unknown_rows(case, column, levels):
    is_new = column.notna() & ~column.isin(levels or ())
    return (column.isna() & ("missing" in case)) | (is_new & ("level" in case))


def read_scores(text, table, levels):
    """{name: score}. ``levels`` are those that training knew, which the text does not repeat."""
    text, table = with_combinations(text, table)
    names, intercepts, lines = sum_of(text)
    joined = text.replace("\n    ", " ")
    amounts = {
        name: (case, np.array(values.split(), dtype=float))
        for case, entries in re.findall(r"^  if (.*?): (.*)", joined, re.M)
        for name, values in (entry.split(" ", 1) for entry in entries.split(", "))
    }

    scores = np.tile(np.array(intercepts, dtype=float), (len(table), 1))
    for line in lines:
        coefs, *parts = line.split(" * ")
        values = np.ones(len(table))
        for part in parts:
            name, own = factor(part, table, levels)
            if len(parts) == 1:
                own = own.astype(float).mask(unknown_rows(amounts[name][0], table[name], levels.get(name)), 0.0)
            elif match := re.search(rf"^  where (.*?):.* {re.escape(part)} is ({NUMBER})", joined, re.M):
                case, fallback = match.groups()
                own = own.astype(float).mask(unknown_rows(case, table[name], levels.get(name)), float(fallback))
            values = values * own.to_numpy(dtype=float)
        scores += np.outer(values, np.array(coefs.split()[-len(names) :], dtype=float))
    for name, (case, amount) in amounts.items():
        scores += np.outer(unknown_rows(case, table[name], levels.get(name)), amount)
    return dict(zip(names, scores.T, strict=True))


def read_number(text, table, levels):
    (score,) = read_scores(text, table, levels).values()
    if " * exp(score)" in text:
        return np.exp(score)
    return score.clip(min=0) if "If the sum is below 0, the prediction is 0." in text else score


def read_formula(text, table, levels):
    """Return (labels, rejected, probabilities by class)."""
    values = read_scores(text, table, levels)

    def evaluate(expression):
        expression = re.sub(r"\b(score|logit|P|cost)\[[^]]*\]|log-odds", lambda m: f"values[{m[0]!r}]", expression)
        functions = {
            "max": lambda *parts: np.max(np.broadcast_arrays(*parts), axis=0),
            "min": lambda *parts: np.min(np.broadcast_arrays(*parts), axis=0),
            "clip": lambda score: np.clip(score, -1, 1),
            "exp": np.exp,
        }
        return np.broadcast_to(np.asarray(eval(expression, {"values": values, **functions}), dtype=float), len(table))

    def group(prefix):
        return {key[len(prefix) + 1 : -1]: value for key, value in values.items() if key.startswith(f"{prefix}[")}

    for line in text.splitlines():
        if match := re.match(r"P\[class\] is exp\((\w+)\[class\]\) divided by the sum", line):
            total = sum(map(np.exp, group(match[1]).values()))
            values.update({f"P[{name}]": np.exp(logit) / total for name, logit in group(match[1]).items()})
        elif match := re.fullmatch(r"((?:logit|P|cost)\[[^]]*\]) = (.*)", line):
            values[match[1]] = evaluate(match[2])

    proba, costs = pd.DataFrame(group("P")).sort_index(axis=1), pd.DataFrame(group("cost"))
    if match := re.search(r"^Predict (.*) if (P.*), otherwise (.*)\.$", text, re.M):
        labels = pd.Series(np.where(evaluate(match[2]) > 0, match[1], match[3]))
    else:
        labels = proba.idxmax(axis=1) if "with the largest P." in text else costs.idxmin(axis=1)
    values["P[predicted]"] = proba.to_numpy()[np.arange(len(table)), proba.columns.get_indexer(labels)]
    values["cost[predicted]"] = costs.min(axis=1)
    rejected = np.full(len(table), "Leave every row undecided" in text)
    if match := re.search(r"^Leave the row undecided if (.*)\.$", text, re.M):
        rejected = evaluate(re.sub(r"(.*) <= (log-odds) <= (.*)", r"(\1 <= \2) & (\2 <= \3)", match[1])) > 0
    return labels.to_numpy(), rejected, proba


def assert_text_is_the_model(formula, table):
    levels = {column.name: column.levels for column in formula.inputs}
    if not formula.classes.size:
        numbers = read_number(formula.text(12), table, levels)
        np.testing.assert_allclose(numbers, formula.predict(table), rtol=1e-9, atol=1e-9)
        return
    labels, rejected, proba = read_formula(formula.text(12), table, levels)
    decision = formula.decide(table)
    np.testing.assert_allclose(proba, formula.predict_proba(table), atol=1e-8)
    second, first = np.sort(proba, axis=1)[:, -2:].T
    is_tie = first - second < 1e-12  # Equal sums of short numbers may differ in the last bit.
    np.testing.assert_array_equal(labels[~is_tie], decision.label[~is_tie])
    np.testing.assert_array_equal(rejected, decision.rejected)
