"""Tall tables: the search runs on a sample, and passes over all rows check it and fix its coefficients."""
