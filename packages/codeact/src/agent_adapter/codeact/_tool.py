"""The tool that runs a script. To the executor it is an agent, so that its calls can park."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agent_adapter import Registry, ToolContext, ToolSpec, build_spec
from agent_adapter.exec import Delegation, ResumableAgent, agent_tool

from ._functions import by_function_name, described
from ._script import Options, Script

NAME = "run_script"
_MAX_DEPTH = 32  # the agents around and inside a script have limits of their own


def script_tool(tools: Registry, visible: list[ToolSpec], options: Options) -> ToolSpec:
    functions = by_function_name(visible)
    listing = [described(name, tool) for name, tool in functions.items()]
    description = "\n\n".join([options.runtime.instructions, *listing])
    scripts = _Scripts(tools, functions, options)
    inner = agent_tool(scripts, name=NAME, description=description, max_depth=_MAX_DEPTH)

    async def run_script(code: str, ctx: ToolContext) -> Any:
        """Run a script.

        Args:
            code: The whole script.
        """
        return await inner.func(code, ctx)

    return build_spec(
        run_script, name=NAME, description=description, kind=inner.kind, inner=inner.inner
    )


@dataclass(eq=False)
class _Scripts(ResumableAgent):
    registry: Registry
    functions: Mapping[str, ToolSpec]
    options: Options

    async def answer(self, call: Delegation, /) -> str:
        return await Script(call, self.registry, self.functions, self.options).run()
