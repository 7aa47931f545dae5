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


def may_be_child(first_pid: int) -> bool:
    # While a spawned child imports the main module, it has its name but no parent yet.
    module = sys.modules.get("multiprocessing")
    is_named = module is not None and module.current_process().name != "MainProcess"
    return is_named or os.getpid() != first_pid or _is_multiprocessing_child()


def may_end_abruptly(first_pid: int) -> bool:
    """Whether this is a worker that may be ended as soon as its call returns, as a pool's is."""
    if _is_multiprocessing_child():
        if sys.modules["multiprocessing"].current_process().daemon:
            return True
    elif os.getpid() == first_pid:
        return False
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return True
    # An event loop on the main thread is a server's, which shuts down in order.
    return threading.current_thread() is not threading.main_thread()
