"""Recorded runs: the recorder that writes their files, and the reader of a folder of them."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

from ._files import DEFAULT_FOLDER, RUN_FAILED, imported_file, run_key, write_run
from ._recorder import Recorder, record

if TYPE_CHECKING:
    from ._folder import RunFolder
    from ._summary import RunSummary
else:
    __getattr__ = lazy_names(__name__, {"._folder": ["RunFolder"], "._summary": ["RunSummary"]})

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
