"""Child processes, which can end without running `atexit`."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Callable


def _is_multiprocessing_child() -> bool:
    module = sys.modules.get("multiprocessing")
    return module is not None and module.parent_process() is not None


def at_childs_exit(stop: Callable[[], None]) -> None:
    """In a child of `multiprocessing`, call `stop` when it ends."""
    if _is_multiprocessing_child():
        from multiprocessing.util import Finalize

        Finalize(None, stop, exitpriority=0)


def is_child(first_pid: int) -> bool:
    return os.getpid() != first_pid or _is_multiprocessing_child()


def may_end_abruptly() -> bool:
    """Whether this child may be ended as soon as its call returns, as a pool's worker is."""
    if _is_multiprocessing_child() and sys.modules["multiprocessing"].current_process().daemon:
        return True
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return True
    # An event loop on the main thread is a server's, which shuts down in order.
    return threading.current_thread() is not threading.main_thread()
