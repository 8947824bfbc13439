"""Confidence intervals for the effect of a column, which hold although the other terms were chosen."""
