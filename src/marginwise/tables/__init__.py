"""The one place that decides a column's kind and encodes it."""
