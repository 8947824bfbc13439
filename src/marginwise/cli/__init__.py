"""The command line."""

from marginwise.cli.app import main

__all__ = ["main"]
