"""The scikit-learn classes, one a file. They import the solvers only to fit, so predicting needs no Numba."""
