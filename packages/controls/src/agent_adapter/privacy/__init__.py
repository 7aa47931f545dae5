"""Exporting or erasing all that is held on one caller."""

from ._callers import CallerData, erase_caller, export_caller

__all__ = ["CallerData", "erase_caller", "export_caller"]
