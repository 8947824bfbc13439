"""Format 1's dictionaries, schemes and rules as the entries of a formula."""

import numpy as np

from marginwise.decisions.rules import adverse_class
from marginwise.storage.entries import number
from marginwise.storage.format_1.nodes import Json, Node

# Its kinds of factor, for a value x and a knot k: x, max(x - k, 0), max(k - x, 0), x > k, x == k, x is missing.
_LINEAR, _ABOVE, _BELOW, _STEP, _LEVEL, _MISSING = range(6)
_DIRECTIONS = {_LINEAR: 0, _ABOVE: 1, _BELOW: -1}
#: The code of its pool of rare levels, and what stood for a term's lack of a second factor.
_RARE = _NONE = -1
#: A name is made for each unnamed column, so a damaged count must not fill the memory.
_MAX_COLUMNS = 10**8
#: A margin rule divides by its scale, which a calibration may have set to 0.
_LEAST_SCALE = 1e-9
#: A column did not record how it was written. A model from Python told all spellings of a level apart.
_NO_NOTATION: Json = {"unit": None, "decimal": None, "dates": None, "letter_case": "keep", "missing": []}


def classes(node: Node) -> Json:
    dtype = node.parts("array", 3)[0].scalar(str)
    return {"values": node.array(1, object).tolist(), "dtype": dtype}


def header(estimator: Node) -> Json:
    if estimator.has("feature_names_in_"):
        return {"names": estimator["feature_names_in_"].array(1, object).tolist(), "is_named": True}
    count = estimator["n_features_in_"].scalar(int)
    if not 0 < count <= _MAX_COLUMNS:
        raise estimator["n_features_in_"].wrong("a number of columns")
    return {"names": [f"x{at}" for at in range(count)], "is_named": False}


def costs(node: Node) -> Json:
    return {
        "matrix": node["matrix"].numbers(2),
        "reject": None if node["reject"].is_null else node["reject"].numbers(1),
    }


def rule(node: Node) -> Json:
    return {
        "costs": costs(node["costs"]),
        "threshold": node["threshold"].number(),
        "doubt": node["doubt_is"].scalar(str),
        "is_operating_point": False,
    }


def scheme(node: Node) -> Json:
    return {"kind": node["kind"].scalar(str), "costs": costs(node["costs"])}


def margin_rule(scheme_node: Node, present: Node, scale: float = 1.0, shift: float = 0.0) -> Json:
    return {
        "scheme": scheme(scheme_node),
        "present": present.array(1, np.bool_).tolist(),
        "scale": scale,
        "shift": shift,
    }


def calibration(node: Node) -> Json:
    return {"slopes": node["slopes"].numbers(1), "biases": node["biases"].numbers(1)}


class OldDictionary:
    """Missing values and odd levels were replaced before a factor saw them. Now each factor has its fallback."""

    def __init__(self, columns: Node, dictionary: Node) -> None:
        self._node = dictionary
        described = list(columns)
        self._fills = dictionary["fills"].sized(len(described)).tolist()
        recodes = dict(dictionary["recodes"].pairs())
        self._recodes: dict[int, list[float]] = {}
        #: For each category, the new place of each level that was told apart.
        self._places: dict[int, dict[float, int]] = {}
        self.inputs = [self._input(at, column, recodes) for at, column in enumerate(described)]
        owners = dictionary["columns"].places(len(described)).tolist()
        kinds = dictionary["kinds"].places(_MISSING + 1).tolist()
        if len(kinds) != len(owners):
            raise dictionary["kinds"].wrong("as long as its columns")
        knots = dictionary["knots"].sized(len(owners)).tolist()
        factors = [self._factor(*factor) for factor in zip(owners, kinds, knots, strict=True)]
        terms = dictionary["terms"].places(len(factors), _NONE, n_axes=2).tolist()
        self.terms = [[factors[at] for at in term if at != _NONE] for term in terms]

    def _input(self, at: int, column: Node, recodes: dict[Json, Node]) -> Json:
        kind, levels = column["kind"].scalar(str), [level.scalar(str) for level in column["levels"]]
        if kind == "category":
            if at not in recodes:
                raise self._node["recodes"].wrong("given for every category")
            recode = self._recodes[at] = recodes[at].sized(len(levels) + 1).tolist()
            kept = [code for code in range(len(levels)) if recode[code] == code]
            self._places[at], levels = {code: place for place, code in enumerate(kept)}, [levels[code] for code in kept]
        has_pool = kind == "category" and self._recodes[at][-1] == _RARE
        name, has_gaps = column["name"].scalar(str), column["has_gaps"].scalar(bool)
        entry = {"name": name, "kind": kind, "levels": levels, "has_gaps": has_gaps, "has_rare_levels": has_pool}
        return {**entry, "notation": _NO_NOTATION}

    def _factor(self, at: int, kind: int, knot: float) -> Json:
        fill = self._fills[at]
        if at in self._recodes:
            if kind == _MISSING:
                return {"type": "levels", "input": at, "levels": [], "with_gaps": True, "fallback": 0.0}
            if knot != _RARE and knot not in self._places[at]:
                raise ValueError(f"`{self._node['knots'].place}` has a level that is out of range")
            levels = [] if knot == _RARE else [self._places[at][knot]]
            with_gaps = False if np.isnan(fill) else None
            fallback = float(self._recodes[at][-1] == knot)
            return {"type": "levels", "input": at, "levels": levels, "with_gaps": with_gaps, "fallback": fallback}
        if kind == _MISSING:
            return {"type": "missing", "input": at, "is_negated": False}
        if kind == _STEP:
            ends = {"low": knot, "high": "inf", "in_days": True}
            return {"type": "interval", "input": at, **ends, "fallback": float(fill > knot)}
        if kind == _LEVEL:
            raise self._node["kinds"].wrong("a level only for a category")
        direction = _DIRECTIONS[kind]
        fallback = max(direction * (fill - knot), 0.0) if direction else fill
        return {"type": "line", "input": at, "direction": direction, "knot": knot, "fallback": number(fallback)}

    def typical(self, at: int) -> Json:
        fill = self._fills[at]
        return number(self._places[at].get(fill, fill) if at in self._places else fill)


def add_notations(formula: Json, source: Json) -> None:
    """Format 1 kept the way in which a column was written with the record of its file."""
    for column in formula["inputs"]:
        column["notation"] = {
            "unit": None,  # It held for files only, and stays with that record.
            "decimal": source["conventions"].get(f"number {column['name']}"),
            "dates": source["conventions"].get(f"date {column['name']}"),
            "letter_case": source["letter_case"],
            "missing": source["missing"],
        }


def _terms(factors: list[Json], coefs: np.ndarray, means: list[Json], deviations: list[Json]) -> Json:
    rows = zip(factors, coefs.T.tolist(), means, deviations, strict=True)
    return [{"factors": own, "coefficients": row, "mean": mean, "deviation": spread} for own, row, mean, spread in rows]


def adaptive_formula(estimator: Node) -> Json:
    model = estimator["_model"]
    dictionary = OldDictionary(model["columns"], model["dictionary"])
    intercepts = model["hinge_intercept"].array(1)
    n_terms = len(dictionary.terms)
    coefs = model["hinge_coef"].sized(intercepts.size, n_terms)
    link: Json = {
        "type": "margins",
        "scheme": scheme(model["scheme"]),
        "calibration": calibration(model["calibration"]),
    }
    scale = 1.0
    shift = 0.0
    if link["scheme"]["kind"] == "binary":  # Its calibration is a scale and a shift, which make the score log-odds.
        scale = model["calibration"]["slopes"].sized(1).item()
        shift = np.diff(model["calibration"]["biases"].sized(2)).item()
        link = {"type": "logit", "positive": 1}
        coefs = scale * coefs
        intercepts = scale * intercepts + shift
    is_trained = not model["scheme"]["costs"]["reject"].is_null

    # With no rows at hand, a column's importance is that of its terms added up, which keeps their order.
    deviations = model["term_deviations"].sized(n_terms)
    importances = np.zeros(len(dictionary.inputs))
    for factors, importance in zip(dictionary.terms, np.linalg.norm(coefs, axis=0) * deviations, strict=True):
        for factor in factors:
            importances[factor["input"]] += importance / len(factors)
    profiles = [
        {
            "typical": dictionary.typical(at),
            "low": number(low),
            "high": number(high),
            # Only the inner range was kept. The values beyond it are taken to reach as far again.
            "least": number(2 * low - high),
            "most": number(2 * high - low),
            "importance": number(importances[at]),
        }
        for at, (low, high) in enumerate(model["ranges"].sized(len(dictionary.inputs), 2))
    ]
    return {
        "type": "formula",
        "classes": classes(estimator["classes_"]),
        "header": header(estimator),
        "inputs": dictionary.inputs,
        "profiles": profiles,
        "terms": _terms(dictionary.terms, coefs, model["term_means"].sized(n_terms).tolist(), deviations.tolist()),
        "intercepts": intercepts.tolist(),
        "link": link,
        "rule": rule(estimator["_rule"]),
        "margin_rule": margin_rule(model["scheme"], model["present"], max(scale, _LEAST_SCALE), shift)
        if is_trained
        else None,
        "adverse": adverse_class(estimator["class_shares_"].array(1)),
        "typical_rows": None,
    }


def linear_formula(estimator: Node) -> Json:
    """Format 1 kept nothing of a sparse SVM's training columns, so their profiles are unknown."""
    names = header(estimator)
    intercepts = estimator["intercept_"].array(1)
    coefs = estimator["coef_"].sized(intercepts.size, len(names["names"]))
    used = np.flatnonzero(coefs.any(axis=0)).tolist()
    column = {"kind": "number", "levels": [], "has_gaps": False, "has_rare_levels": False, "notation": _NO_NOTATION}
    lines = [[{"type": "line", "input": at, "direction": 0, "knot": 0.0, "fallback": "nan"}] for at in range(len(used))]
    own_scheme = scheme(estimator["_scheme"])
    unknown = ["nan"] * len(used)
    threshold = "inf" if own_scheme["costs"]["reject"] is None else 0.0
    return {
        "type": "formula",
        "classes": classes(estimator["classes_"]),
        "header": names,
        "inputs": [{"name": names["names"][at], **column} for at in used],
        "profiles": [dict.fromkeys(["typical", "low", "high", "least", "most", "importance"], "nan")] * len(used),
        "terms": _terms(lines, coefs[:, used], unknown, unknown),
        "intercepts": intercepts.tolist(),
        "link": {"type": "margins", "scheme": own_scheme, "calibration": None},
        "rule": {"costs": own_scheme["costs"], "threshold": threshold, "doubt": "cost", "is_operating_point": False},
        "margin_rule": margin_rule(estimator["_scheme"], estimator["_present"]),
        "adverse": None,
        "typical_rows": None,
    }
