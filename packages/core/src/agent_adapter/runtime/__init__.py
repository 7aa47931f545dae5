"""Crossing between sync and async code, per-loop values, the current context and ids."""

from ._bridge import LoopRunner, run_sync
from ._cancelling import uncancelled
from ._current import current_context, use_context
from ._ids import end_of_run, new_id, new_run_id, quick_id
from ._loop_local import LoopLocal
from ._threads import call_off_loop, in_thread, is_async_callable

__all__ = [
    "LoopLocal",
    "LoopRunner",
    "call_off_loop",
    "current_context",
    "end_of_run",
    "in_thread",
    "is_async_callable",
    "new_id",
    "new_run_id",
    "quick_id",
    "run_sync",
    "uncancelled",
    "use_context",
]
