"""The `mixrank` command."""

from mixrank.cli.command import main

__all__ = ["main"]
