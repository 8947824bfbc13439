"""Optimisation: arrays in, arrays out, with no scikit-learn or pandas."""
