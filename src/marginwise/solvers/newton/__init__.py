"""Newton's method for smooth losses of linear scores, with an elastic-net or a plain ridge penalty."""
