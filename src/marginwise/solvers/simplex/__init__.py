"""The simplex for l1-penalized hinge losses: arrays in, certified arrays out.

Only what a fitted model needs is imported here, and that needs no Numba. Solving starts in `hinge` or `engine`.
"""

from marginwise.solvers.simplex.certificate import CertificateError
from marginwise.solvers.simplex.path import HingePath, Solution

__all__ = ["CertificateError", "HingePath", "Solution"]
