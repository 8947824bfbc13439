"""From training rows to a formula."""
