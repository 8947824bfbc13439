"""The choices of loss and penalty that the solvers of sparse margins share."""

from typing import Literal

from marginwise.support.checks import require_share

#: The hinge itself, or the smooth loss that takes the place of each hinge.
MarginLoss = Literal["hinge", "huberized", "logistic", "squared_hinge"]
#: With a ridge alone no alpha gives the empty model. A path then starts as if it had this share of l1 penalty.
LEAST_L1_RATIO = 0.01


def require_l1_ratio(l1_ratio: float, *, has_budget: bool = False) -> None:
    require_share("l1_ratio", l1_ratio, ends=True)
    if has_budget and l1_ratio < 1:
        raise ValueError(f"A budget bounds the l1 norm alone, so it needs l1_ratio=1; got {l1_ratio!r}. Use alpha.")
