"""The migration from model format 2 to format 3. It turns data into data, and builds no estimator.

Each step supplies the keys of one addition, with the values that keep an old model's behaviour. The data have not been
checked yet, so a step passes over whatever has the wrong shape, and the check of format 3 then names it.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any


def _add_encoding_and_sheet(content: dict[str, Json]) -> None:
    """Format 2 recorded neither, so a new file is read as if neither had been given."""
    if isinstance(source := content.get("source"), dict):
        source.update(encoding=None, sheet=None)


def _entries(content: Json) -> Iterator[dict[str, Json]]:
    """Every entry, at any depth: an estimator may stand inside another, as in a search."""
    if isinstance(content, dict):
        yield content
        content = list(content.values())
    for part in content if isinstance(content, list) else ():
        yield from _entries(part)


def _add_score_origin(content: Json) -> None:
    """Format 2 rounded a regressor's predictions around 0."""
    for entry in _entries(content):
        if isinstance(baseline := entry.get("baseline"), dict):
            baseline["score_origin"] = 0.0


def _add_term_rows(content: Json) -> None:
    """Format 2 did not count the rows that a term rests on."""
    for entry in _entries(content):
        if isinstance(entry.get("factors"), list) and "coefficients" in entry:
            entry["rows"] = None


def _add_marginals(content: Json) -> None:
    """Format 2 kept no distributions, so effects stay those with the other inputs at their typical values."""
    for entry in _entries(content):
        profiles = entry.get("profiles")
        for profile in profiles if isinstance(profiles, list) else ():
            if isinstance(profile, dict):
                profile["marginal"] = None


def _add_link(content: Json) -> None:
    """A regressor of format 2 had the identity link, with no floor at 0 and intervals in the target's unit."""
    for entry in _entries(content):
        if entry.get("kind") == "adaptive_regressor" and isinstance(parameters := entry.get("parameters"), dict):
            parameters["link"] = "identity"
        if isinstance(link := entry.get("link"), dict) and link.get("type") == "identity":
            link.update(is_never_negative=False, power=0.0)


def _add_score_bound(content: Json) -> None:
    """The sparse SVMs of format 2 had no bound on their scores."""
    for entry in _entries(content):
        if entry.get("kind") in ("sparse_svc", "sparse_svc_cv") and isinstance(entry.get("parameters"), dict):
            entry["parameters"]["score_bound"] = None


def _add_rates(content: Json) -> None:
    """No regressor of format 2 had the Poisson, gamma or Tweedie loss."""
    for entry in _entries(content):
        if entry.get("kind") == "adaptive_regressor" and isinstance(parameters := entry.get("parameters"), dict):
            parameters["power"] = 1.5
        if entry.get("type") == "regressor" and isinstance(performance := entry.get("performance"), dict):
            performance["rates"] = None


def _add_observed_over_expected(content: Json) -> None:
    """A classifier of format 2 did not measure it."""
    for entry in _entries(content):
        if isinstance(performance := entry.get("performance"), dict) and "confusion" in performance:
            performance["observed_over_expected"] = None


def _add_class_order(content: Json) -> None:
    """Format 2 kept no order of the classes."""
    for entry in _entries(content):
        if isinstance(link := entry.get("link"), dict) and link.get("type") == "softmax":
            link["order"] = None


def _add_band_share(content: Json) -> None:
    """A card of format 2 had no least share for a band, and kept no mean risks."""
    for entry in _entries(content):
        if entry.get("kind") == "scorecard" and isinstance(entry.get("parameters"), dict):
            entry["parameters"]["min_band_share"] = 0.0
        if "bands" in entry and "totals" in entry:
            entry["predicted"] = []


def _add_revisions(content: Json) -> None:
    """A model of format 2 could not be revised, and had no intervals for its effects."""
    for entry in _entries(content):
        if "fold_shares" in entry and "reference" in entry:
            entry.update(revisions=[], adjusted_effects=[])


#: Each changes the content in place.
def _add_n_samples(content: Json) -> None:
    for entry in _entries(content):
        if "fold_shares" in entry:
            entry["n_samples"] = None


_STEPS: tuple[Callable[[dict[str, Json]], None], ...] = (
    _add_encoding_and_sheet,
    _add_score_origin,
    _add_term_rows,
    _add_band_share,
    _add_marginals,
    _add_observed_over_expected,
    _add_link,
    _add_score_bound,
    _add_rates,
    _add_class_order,
    _add_n_samples,
    _add_revisions,
)


def migrate(content: Json) -> Json:
    """The content of a file of format 3, from that of a file of format 2."""
    if isinstance(content, dict):
        for step in _STEPS:
            step(content)
    return content
