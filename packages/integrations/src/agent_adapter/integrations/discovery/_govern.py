"""Putting an agent, or a framework's own tools, under an executor."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from agent_adapter import Executor, Registry
from agent_adapter.authoring import checks_types_except, require_type
from agent_adapter.errors import ConfigError, IntegrationError, MissingDependency
from agent_adapter.integrations.base import Governor, IntegrationBase, Traits

from ._attach import first_party_name, recognise
from ._lookup import get_integration

if TYPE_CHECKING:
    from agent_adapter.exec import ToolPolicy
    from agent_adapter.state import StateLike

T = TypeVar("T")
# A LangChain agent is a graph, and a graph's tools are LangChain's.
_GOVERNED_BY = {"langgraph": "langchain"}


@checks_types_except("executor", "policy")
def govern(
    target: T,
    executor: Executor | None = None,
    *,
    policy: str | os.PathLike[str] | ToolPolicy | None = None,
    state: StateLike | None = None,
    accept: Iterable[str] = (),
    traits: Mapping[str, Traits] | None = None,
    framework: str = "",
) -> T:
    """Make every call of a framework's own tools pass an executor's rules, approvals and log.

    An agent is changed in place, with its hand-offs and sub-agents, and returned. For a list
    you get a new list, and the tools in the old one stay as they were.

    Args:
        target: An agent, or a list of one framework's tools.
        executor: Has the rules. Its registry is not used.
        policy: A policy file's path or a loaded policy, in place of `executor` or on top of it.
        state: A file's path, a store's URL or a store, as for `Executor`.
        accept: The names of tools that cannot be governed, and may run all the same.
        traits: For each tool's name, what it cannot say of itself, such as its `effects`.
        framework: The integration's name, for a list that holds only plain functions.

    Raises:
        IntegrationError: A tool cannot be governed, or the target is of no known framework.
        ConfigError: There is no executor, policy or state.

    Examples:
        >>> import agent_adapter as aa
        >>> from agent_adapter.policy import load_policy
        >>> from langchain_core.tools import tool
        >>> @tool
        ... def delete_file(path: str) -> str:
        ...     "Delete a file."
        ...     return "deleted"
        >>> policy = load_policy({"rules": [{"tools": "delete_*", "allow": False}]})
        >>> (governed,) = aa.govern([delete_file], policy=policy)
        >>> "denied" in str(governed.invoke({"path": "notes.txt"}))
        True
    """
    executor = _executor(executor, policy, state)
    is_list = isinstance(target, list | tuple)
    items: list[Any] = list(target) if isinstance(target, list | tuple) else [target]
    if not items:
        return cast(T, [] if isinstance(target, list) else ())
    integration = _integration(items, framework)
    governor = Governor(executor, integration.name, accept=accept, traits=traits)
    if is_list:
        tools = [integration.govern_tool(tool, governor) for tool in items]
        return cast(T, tools if isinstance(target, list) else tuple(tools))
    if not integration.govern_agent(target, governor):
        raise IntegrationError(
            f"govern cannot change a {type(target).__name__} of {integration.name}: pass a list "
            "of its tools, as in tools=aa.govern([...], executor)"
        )
    return target


def _executor(executor: Executor | None, policy: Any, state: StateLike | None) -> Executor:
    if executor is None and policy is None and state is None:
        raise ConfigError("govern needs rules: pass an executor, or policy= and state=")
    if executor is None:
        executor = Executor(Registry(), state=state)
    elif isinstance(executor, str | os.PathLike):
        raise ConfigError("govern's second argument is an executor: pass a file as policy=")
    elif require_type("executor", executor, Executor) and state is not None:
        executor = executor.derive(state=state)
    if isinstance(policy, str | os.PathLike | Mapping):
        policy = _loaded(policy)
    if policy is None:
        return executor
    # With no registry: the policy names the framework's tools, which the executor's lacks.
    bare = executor.derive(registry=Registry())
    return (
        cast(Executor, policy.apply(bare))
        if hasattr(policy, "apply")
        else bare.derive(policy=policy)
    )


def _loaded(source: Any) -> ToolPolicy:
    try:
        from agent_adapter.policy import load_policy
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("policy", "policy=", module=error.name) from error
    return load_policy(source)


def _integration(items: list[Any], framework: str) -> IntegrationBase:
    found = [framework] if framework else filter(None, map(first_party_name, items))
    names = sorted({_GOVERNED_BY.get(name, name) for name in found})
    if len(names) > 1:
        raise IntegrationError(f"these tools are of {names}: govern each framework's apart")
    try:
        integration = get_integration(names[0]) if names else recognise(items[0])
    except IntegrationError:
        if names:
            raise
        raise IntegrationError(
            f"a {type(items[0]).__name__} does not show which framework it is for: "
            'name that, as in framework="pydantic_ai"'
        ) from None
    if not isinstance(integration, IntegrationBase):
        raise IntegrationError(f"integration {integration.name!r} cannot govern its own tools")
    return integration
