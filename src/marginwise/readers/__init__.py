"""Files to columns of cells."""
