"""A hosted sandbox behind one function."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import ValidationError

from agent_adapter.authoring import checks_types
from agent_adapter.errors import AdapterError
from agent_adapter.runtime import call_off_loop

from ._guarded import GuardedSandbox
from ._port import Limits, SandboxError, SandboxRequest, SandboxResult

RunFn = Callable[[SandboxRequest], Any]


@checks_types
class CallableSandbox(GuardedSandbox):
    """Gives each request to a service that isolates it.

    Args:
        fn: Gets the `SandboxRequest`, and returns a `SandboxResult`, or a mapping or an object with
            its fields; sync or async.
        name: Its name in events and errors.
        languages: The languages that it accepts.
        network: Whether a run may ask for the network.
        limits: What a run may return.
        grace_s: How many seconds past a run's time limit it is given up.
        capture_content: Whether events hold the content too.

    Raises:
        ConfigError: `fn` cannot be called.
    """

    def __init__(
        self,
        fn: RunFn,
        *,
        name: str = "",
        languages: Iterable[str] = ("python",),
        network: bool = False,
        limits: Limits | None = None,
        grace_s: float = 30.0,
        capture_content: bool = False,
    ) -> None:
        super().__init__(
            name=name,
            languages=languages,
            network=network,
            limits=limits,
            grace_s=grace_s,
            capture_content=capture_content,
        )
        self._fn = fn

    async def _run(self, request: SandboxRequest) -> SandboxResult:
        try:
            answer = await call_off_loop(self._fn, request)
        except AdapterError:
            raise
        except Exception as error:
            raise SandboxError(f"{self.name} failed with {type(error).__name__}") from error
        try:
            return SandboxResult.model_validate(answer, from_attributes=True)
        except ValidationError as error:
            fields = sorted({str(fault["loc"][0]) for fault in error.errors() if fault["loc"]})
            raise SandboxError(
                f"the function of {self.name} must return a SandboxResult or its fields, got "
                f"{type(answer).__name__}" + (f"; check {', '.join(fields)}" if fields else "")
            ) from None
