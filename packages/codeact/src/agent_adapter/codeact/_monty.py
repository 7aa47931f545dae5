"""Monty: a subset of Python, run in a worker process that has no files and no network."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import pydantic_monty as monty

from agent_adapter.authoring import checks_types, require_amount, require_count

from ._runtime import CallHandler, ScriptCall, ScriptEnd, ScriptPause, ScriptReply

_MAX_PRINTED = 1 << 20


@checks_types
@dataclass(frozen=True, slots=True, kw_only=True)
class MontyRuntime:
    """Runs each script in a new worker.

    Args:
        timeout_s: For a script's own computing, and again for its sleeping; not for its tools.
        memory_mb: For its values.
    """

    timeout_s: float = 10.0
    memory_mb: int = 128
    instructions: ClassVar[str] = (
        "Run a Python script. You get what it prints and the value of its last expression. "
        "It is a subset of Python with json, re, math, datetime, collections and itertools, and "
        "no files, network, yield or del. Variables do not last to the next script. Call the "
        "functions below in loops or comprehensions, not with await, map or key=. They return "
        "plain JSON values, and raise RuntimeError when they fail or are denied."
    )

    def __post_init__(self) -> None:
        require_amount("timeout_s", self.timeout_s)
        require_count("memory_mb", self.memory_mb)

    async def start(
        self, code: str, functions: Collection[str], handle: CallHandler, /
    ) -> ScriptEnd | ScriptPause:
        # Bound as globals, so that a tool named like a built-in is the one that is called.
        inputs = {name: _placeholder(name) for name in functions}
        return await self._drive(
            lambda session, out: session.feed_start(code, inputs=inputs, print_callback=out), handle
        )

    async def resume(
        self, snapshot: bytes, reply: ScriptReply, handle: CallHandler, /
    ) -> ScriptEnd | ScriptPause:
        return await self._drive(
            lambda session, out: _answer(
                session.load_snapshot(snapshot, print_callback=out), reply
            ),
            handle,
        )

    async def _drive(
        self, begin: Callable[[monty.MontySession, monty.CollectString], Any], handle: CallHandler
    ) -> ScriptEnd | ScriptPause:
        # The sync API, since the threads of the async one can abort a Python that is exiting.
        # With one thread, the clean-up after a cancellation waits for the step under way.
        thread, stack = ThreadPoolExecutor(1, "agent-adapter-monty"), ExitStack()
        printed = monty.CollectString(_MAX_PRINTED)

        def step(work: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:
            return asyncio.wrap_future(thread.submit(work, *args))

        worker = None
        try:
            session = await step(self._session, stack)
            worker = session.worker_pid
            at = await step(begin, session, printed)
            while not isinstance(at, monty.MontyComplete):
                if not isinstance(at, monty.FunctionSnapshot) or at.is_os_function:
                    at = await step(at.resume_auto)  # it sleeps, and refuses all else
                elif reply := await handle(ScriptCall(at.function_name, at.args, at.kwargs)):
                    at = await step(_answer, at, reply)
                else:
                    return ScriptPause(await step(at.dump), printed.output)
            return ScriptEnd(at.output, printed=printed.output)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            return ScriptEnd(
                error=_without_source(error.display("traceback")), printed=printed.output
            )
        except (monty.MontyCrashedError, monty.MontyConversionError) as error:
            return ScriptEnd(error=f"the script was stopped: {error}", printed=printed.output)
        except asyncio.CancelledError:
            if worker is not None:  # it would compute until its time limit, and delay an exit
                with suppress(OSError):
                    os.kill(worker, signal.SIGTERM)
            raise
        finally:
            thread.submit(stack.close)
            thread.shutdown(wait=False)

    def _session(self, stack: ExitStack) -> monty.MontySession:
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": self.timeout_s,
            "max_total_sleep_secs": self.timeout_s,
            "max_memory": self.memory_mb << 20,
            "max_suspensions": 10_000,
        }
        pool = stack.enter_context(monty.Monty(max_processes=1))
        return stack.enter_context(pool.checkout(limits=limits))


def _answer(at: Any, reply: ScriptReply) -> Any:
    if reply.error is not None:
        return at.resume({"exception": RuntimeError(reply.error)})
    return at.resume({"return_value": reply.value})


def _placeholder(name: str) -> Callable[[], None]:
    """Monty takes only its name: each call comes back as a snapshot."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _without_source(traceback: str) -> str:
    """The lines of a script can hold a secret, and events show its result."""
    return "\n".join(line for line in traceback.splitlines() if not line.startswith("    "))
