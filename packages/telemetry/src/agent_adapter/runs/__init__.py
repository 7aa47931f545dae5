"""Recorded runs: the recorder that writes their files, and the reader of a folder of them."""

from ._files import DEFAULT_FOLDER, run_key, write_run
from ._folder import RunFolder
from ._recorder import Recorder, record
from ._summary import RunSummary

__all__ = [
    "DEFAULT_FOLDER",
    "Recorder",
    "RunFolder",
    "RunSummary",
    "record",
    "run_key",
    "write_run",
]
