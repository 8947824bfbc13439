"""The simplex for l1-penalized hinge losses: arrays in, certified arrays out."""

from marginwise.solvers.simplex.certificate import CertificateError
from marginwise.solvers.simplex.hinge import hinge_path
from marginwise.solvers.simplex.path import HingePath, Solution

__all__ = ["CertificateError", "HingePath", "Solution", "hinge_path"]
