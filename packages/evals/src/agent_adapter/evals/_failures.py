"""Keeping a crash or a hang to the work that it happened in."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agent_adapter import AdapterError
from agent_adapter.authoring import to_text

_log = logging.getLogger("agent_adapter.evals")


async def contained(work: Callable[[], Awaitable[Any]], timeout_s: float | None) -> tuple[Any, str]:
    """Run `work()`. Return its value and "", or else None and the reason why it failed.

    Of a foreign exception only the class and the place are told; its text is in the DEBUG log.

    Args:
        work: A user's code, which may fail in any way.
        timeout_s: How many seconds it may take; None is no limit.
    """

    async def attempt() -> tuple[Any, str]:
        try:
            return await work(), ""
        except AdapterError as error:
            return None, to_text(f"{type(error).__name__}: {error}")
        except (Exception, SystemExit) as error:
            _log.debug("a case or a grader failed", exc_info=error)
            place = traceback.extract_tb(error.__traceback__)[-1]
            return (
                None,
                f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}",
            )

    task = asyncio.create_task(attempt())
    try:
        # Not `asyncio.timeout`, which would wait for work that ignores its cancellation.
        await asyncio.wait([task], timeout=timeout_s)
        if not task.done():
            return None, f"it timed out after {timeout_s:g} s"
        return (None, "it was cancelled") if task.cancelled() else task.result()
    finally:
        task.cancel()
