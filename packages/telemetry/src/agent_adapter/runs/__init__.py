"""Recorded runs: the recorder that writes their files, and the reader of a folder of them."""

from ._endings import RUN_FAILED
from ._files import DEFAULT_FOLDER, imported_file, run_key, write_run
from ._folder import RunFolder
from ._recorder import Recorder, record
from ._summary import RunSummary

__all__ = [
    "DEFAULT_FOLDER",
    "RUN_FAILED",
    "Recorder",
    "RunFolder",
    "RunSummary",
    "imported_file",
    "record",
    "run_key",
    "write_run",
]
