"""The simplex for l1-penalized hinge losses: arrays in, certified arrays out."""

from marginwise.solver.certificate import CertificateError
from marginwise.solver.hinge import hinge_path
from marginwise.solver.path import HingePath, Solution

__all__ = ["CertificateError", "HingePath", "Solution", "hinge_path"]
