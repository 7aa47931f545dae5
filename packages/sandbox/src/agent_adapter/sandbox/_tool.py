"""A sandbox as a tool."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from agent_adapter import ToolContext, ToolSpec, spec_from_schema
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_methods,
)
from agent_adapter.errors import AdapterError, ConfigError, ToolFailed
from agent_adapter.runtime import call_off_loop

from ._checks import checked_env, checked_files, checked_languages, require_network
from ._port import InputFiles, SandboxPort, SandboxResult

CODE_KIND = "code"
OnResult = Callable[[SandboxResult, ToolContext], Any]
_log = logging.getLogger("agent_adapter.sandbox")


@checks_types
def code_tool(
    sandbox: SandboxPort,
    *,
    name: str = "run_code",
    description: str | None = None,
    languages: Iterable[str] = ("python",),
    timeout_s: float = 30.0,
    max_output_bytes: int = 64_000,
    network: bool = False,
    env: Mapping[str, str] | None = None,
    files: InputFiles | None = None,
    on_result: OnResult | None = None,
    tags: Collection[str] = (),
) -> ToolSpec:
    """Make a tool that runs a model's code, each time after an approval.

    The model gets the exit code, the output, and the names and sizes of new files.

    Args:
        sandbox: Where the code runs.
        name: The tool's name.
        description: Replaces what the model is told of it.
        languages: The languages that the model may use.
        timeout_s: How many seconds it may take.
        max_output_bytes: Where each of the two output streams is cut.
        network: Whether the code may use the network.
        env: Its environment variables.
        files: Files to put in its folder first, by name.
        on_result: Gets `(result, ctx)`, and so the bytes of the new files.
        tags: The tool's tags.

    Raises:
        ConfigError: `sandbox` is not a sandbox, or `on_result` cannot be called.
    """
    if require_methods("sandbox", sandbox, "run") is None:
        raise ConfigError("sandbox must be a SandboxPort, such as BubblewrapSandbox()")
    if on_result is not None and not callable(on_result):
        raise ConfigError("on_result must be a function of the result and the context")
    offered = checked_languages(languages, getattr(sandbox, "languages", None))
    require_network(network, getattr(sandbox, "network", True))
    require_amount("timeout_s", timeout_s)
    require_count("max_output_bytes", max_output_bytes)
    given, variables = checked_files(files, offered), checked_env(env)

    async def run_code(*, code: str, ctx: ToolContext, language: str = offered[0]) -> Any:
        result = await sandbox.run(
            code,
            language=language,
            timeout_s=timeout_s,
            max_output_bytes=max_output_bytes,
            network=network,
            files=given,
            env=variables,
        )
        if on_result is not None:
            await _hand_over(on_result, result, ctx, name)
        unseen: Any = {"backend": True, "duration_ms": True, "files": {"__all__": {"data"}}}
        return result.model_dump(mode="json", exclude=unseen, exclude_defaults=True)

    vars(run_code)["sandbox"] = sandbox  # for a policy's `sandbox` section
    if description is None:
        description = (
            f"Run {' or '.join(offered)} code in a sandbox for up to {timeout_s:g} s, "
            f"{'with' if network else 'without'} network access. Print what you want to see. "
            "Variables do not last from one run to the next."
        ) + (f" Its folder holds: {', '.join(given)}." if given else "")
    properties: dict[str, Any] = {"code": {"type": "string", "description": "The whole program."}}
    if len(offered) > 1:
        properties["language"] = {"type": "string", "enum": list(offered), "default": offered[0]}
    return spec_from_schema(
        name,
        description,
        {"type": "object", "properties": properties, "required": ["code"]},
        run_code,
        context_param="ctx",
        kind=CODE_KIND,
        confirm=True,
        effects="write",
        tags=tags,
    )


async def _hand_over(to: OnResult, result: SandboxResult, ctx: ToolContext, tool: str) -> None:
    try:
        await call_off_loop(to, result, ctx)
    except AdapterError:
        raise
    except Exception as error:  # told only of a failure, the model would run the code again
        log_failure(_log, f"the on_result= function of tool {tool!r}", error)
        cause = type(error).__name__
        message = f"the code ran, with exit code {result.exit_code}, but on_result failed ({cause})"
        raise ToolFailed(message, tool=tool, cause_type=cause) from error
