"""Basis functions of the input columns, as scikit-learn transformers with readable names."""

from marginwise.dictionaries.additive import Additive
from marginwise.dictionaries.haar import Haar
from marginwise.dictionaries.kernel_bases import KernelEigenfunctions, KernelSections
from marginwise.dictionaries.polynomial import Polynomial

__all__ = ["Additive", "Haar", "KernelEigenfunctions", "KernelSections", "Polynomial"]
