"""Changing a fitted formula with no new search, and estimating what the change costs."""
