"""Support vector classifiers: thin estimators over the solver."""
