"""Every criterion behind one function, for any family of candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from marginwise.selection import plans
from marginwise.selection.copied_rows import copies_in
from marginwise.selection.ledger import assess, first_least
from marginwise.selection.rademacher import Constants, LocalBounds, Oracle, global_complexities
from marginwise.selection.slopes import dimension_jump, slope_estimation
from marginwise.support.arrays import Floats, Ints
from marginwise.support.checks import require_choice, require_count, require_number
from marginwise.support.parallel import run_all

RADEMACHER = ("local_rademacher", "global_rademacher")
HEURISTICS = {"slope": slope_estimation, "jump": dimension_jump}
PENALTIES = (*plans.METHODS, *RADEMACHER, *HEURISTICS)

#: From row numbers to losses (rows, models).
RowLosses = Callable[[Ints], Floats]

#: With these the local complexity is only a shape, whose scale then comes from the data.
_SHAPE = Constants(t=1.0, K=0.25, c=1.0, q=1.0)


class Candidates(ABC):
    """Models on one data set, simplest first."""

    X: Any
    y: Any
    strata: Ints
    weights: Floats

    @abstractmethod
    def losses(self, draws: list[plans.Draw | None], n_jobs: int | None) -> list[RowLosses]:
        """For each draw, or for all rows at None: the losses of the models fitted on it."""

    @abstractmethod
    def oracle(self) -> Oracle: ...

    @abstractmethod
    def dimensions(self) -> Floats: ...


@dataclass(frozen=True)
class Settings:
    """See `PenalizedSearch`."""

    penalty: str
    cv: Any = 10
    n_resamples: int = 20
    scale: Any = "auto"
    constants: dict[str, float] | None = None
    extra_term: float = 0.0
    random_state: Any = 0
    n_jobs: int | None = None


class Choice(NamedTuple):
    best: int
    risks: Floats
    penalties: Floats
    scale: float

    def table(self) -> dict[str, Floats]:
        return {"risk": self.risks, "penalty": self.penalties, "criterion": self.risks + self.penalties}


def choose(candidates: Candidates, settings: Settings, groups: Any) -> Choice:
    require_choice("penalty", settings.penalty, PENALTIES)
    require_count("n_resamples", settings.n_resamples)
    require_number("extra_term", settings.extra_term)
    if settings.penalty not in RADEMACHER and (settings.scale != "auto" or settings.constants):
        raise ValueError(f"scale and constants belong to the Rademacher penalties, not to {settings.penalty!r}.")
    if settings.penalty in RADEMACHER:
        risks, penalties, scale = _rademacher(candidates, settings, groups)
    elif settings.penalty in HEURISTICS:
        risks = _risks(candidates.losses([None], settings.n_jobs)[0], candidates.weights)
        scale = HEURISTICS[settings.penalty](risks, candidates.dimensions())[1]
        penalties = scale * candidates.dimensions()
    else:
        (risks, penalties), scale = _resampled(candidates, settings, settings.penalty, groups), 1.0
    t = _constants(settings, risks.size, candidates.weights.size).t
    penalties = penalties + settings.extra_term * np.sqrt(t * risks / candidates.weights.size)
    return Choice(int(first_least(risks + penalties)), risks, penalties, scale)


def _plan(candidates: Candidates, settings: Settings, method: str, groups: Any) -> plans.Plan:
    data = candidates.X, candidates.strata, candidates.weights, groups
    copies = copies_in(candidates.X, candidates.y)
    return plans.make_plan(
        method,
        settings.cv,
        *data,
        settings.random_state,
        y=candidates.y,
        n_resamples=settings.n_resamples,
        copies=copies,
    )


def _risks(losses: RowLosses, weights: Floats) -> Floats:
    parts = np.array_split(np.arange(weights.size), 1 + weights.size // 4096)
    return np.asarray(sum(weights[rows] @ losses(rows) for rows in parts) / weights.sum())


def _risks_and_penalties(plan: plans.Plan, full: RowLosses, refits: list[RowLosses]) -> tuple[Floats, Floats]:
    ledger = assess(plan, lambda draw, rows: {"loss": (full if draw is None else refits[draw])(rows)})
    risks = _risks(full, plan.weights)
    return risks, ledger.criterion - risks


def _resampled(candidates: Candidates, settings: Settings, method: str, groups: Any) -> tuple[Floats, Floats]:
    plan = _plan(candidates, settings, method, groups)
    full, *refits = candidates.losses([None, *plan.draws], settings.n_jobs)
    return _risks_and_penalties(plan, full, refits)


def _constants(settings: Settings, n_models: int, n_rows: int) -> Constants:
    theorem = Constants(t=float(np.log(n_models) + 3 * np.log(max(n_rows, 2))), K=1.0, c=1.0, q=2.0)
    given = dict(settings.constants or {})
    if given.keys() - set(Constants._fields):
        raise ValueError(f"constants may hold t, K, c and q; got {sorted(given)}.")
    return (theorem if settings.scale == "theorem" else _SHAPE)._replace(**given).checked()


def _rademacher(candidates: Candidates, settings: Settings, groups: Any) -> tuple[Floats, Floats, float]:
    if groups is not None or np.ptp(candidates.weights) > 0:
        raise ValueError(f"{settings.penalty!r} needs independent rows that count alike: no groups or sample_weight.")
    if isinstance(settings.scale, str):
        require_choice("scale", settings.scale, ("auto", "theorem", *HEURISTICS))
    else:
        require_number("scale", settings.scale)
    oracle, n_rows, scale = candidates.oracle(), candidates.weights.size, settings.scale
    # A draw of signs costs many minimisations, and serves with its negative too.
    signs = 2.0 * check_random_state(settings.random_state).randint(2, size=(-(-settings.n_resamples // 4), n_rows)) - 1
    full = oracle.fitted_losses(np.ones(n_rows))
    risks = full.mean(axis=0)
    if settings.penalty == "global_rademacher":
        shapes = global_complexities(oracle, signs, settings.n_jobs)
        scale = 1.0 if scale in ("auto", "theorem") else scale
    else:
        shapes = LocalBounds(oracle, full, signs, settings.n_jobs).complexities(
            _constants(settings, risks.size, n_rows)
        )
    if scale == "auto":
        plan = _plan(candidates, settings, "rademacher", None)
        refits = run_all(oracle.fitted_losses, [(draw.weigh(plan.weights),) for draw in plan.draws], settings.n_jobs)
        scale = _matching_scale(
            risks, shapes, _risks_and_penalties(plan, full.__getitem__, [one.__getitem__ for one in refits])[1]
        )
    elif isinstance(scale, str):
        scale = 3.5 if scale == "theorem" else HEURISTICS[scale](risks, shapes)[1]
    return risks, scale * shapes, float(scale)


def _matching_scale(risks: Floats, shapes: Floats, optimism: Floats) -> float:
    """The slope of the resampled optimism against the shape: the shape smooths it, and it scales the shape."""
    centred = shapes - shapes.mean()
    if np.ptp(shapes) <= 1e-12 * shapes.max():
        return 1.0
    return max(float(centred @ optimism / (centred @ centred)), 0.0)
