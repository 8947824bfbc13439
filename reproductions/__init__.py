"""The experiments and examples of the two papers, run with this package."""
