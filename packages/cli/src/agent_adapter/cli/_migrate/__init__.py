"""`agent-adapter migrate`: it parses a project's files, and never imports or changes them."""

from ._command import migrate

__all__ = ["migrate"]
