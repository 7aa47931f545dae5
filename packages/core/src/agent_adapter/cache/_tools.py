"""The cache of tools' results."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_adapter._logs import log_failure
from agent_adapter._once import Once
from agent_adapter._stored_values import pack, unpack

from ._envelope import Envelope, encode
from ._fingerprint import fingerprint, held_by
from ._keys import tool_key
from ._port import CachePort, checked_port, log, read, write

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._spec import ToolSpec

_unstorable = Once()


class ToolResultCache:
    """Keeps tools' results in `port`. A port that fails is logged, and counts as a miss.

    Args:
        port: Where the entries are kept.
        namespace: Keeps these keys apart from others in a shared cache.
    """

    def __init__(self, port: CachePort, *, namespace: str = "aa") -> None:
        self._port = checked_port(port)
        self._namespace = namespace

    def key(self, spec: ToolSpec, arguments: Mapping[str, Any], ctx: ToolContext) -> str:
        """The key of a call with these validated arguments; "" if it cannot be cached.

        Args:
            spec: The tool.
            arguments: The call's validated arguments.
            ctx: The run and the caller.
        """
        try:
            parts = {"arguments": dict(arguments), "tool": _what_runs(spec)}
            if spec.context_param is not None and ctx.state:
                parts["state"] = fingerprint(dict(ctx.state))
            return tool_key(
                self._namespace,
                spec.name,
                parts,
                scope=spec.cache_scope,
                run_id=ctx.run_id,
                thread_id=ctx.thread_id,
                owner=ctx.owner,
            )
        except Exception as error:
            log_failure(log, f"making a cache key for tool {spec.name!r}", error)
            return ""

    async def get(self, key: str, returns: Any = None) -> Envelope | None:
        """The entry, whose payload is a fresh copy of the value; None for a miss.

        Args:
            key: The entry's key.
            returns: The value's annotation, from which its objects are rebuilt.
        """
        if (stored := await read(self._port, key, "tool")) is None:
            return None
        try:
            value = unpack(stored.payload, returns)
        except ValueError:
            return None
        # An object that the annotation no longer fits would come back as plain data.
        is_intact = pack(value) == stored.payload
        return Envelope("tool", stored.stored_at, value) if is_intact else None

    async def set(self, key: str, value: Any, *, ttl: float | None, returns: Any = None) -> None:
        """Keep `value`, unless it would not come back equal and of the same type.

        Args:
            key: The entry's key.
            value: The tool's value.
            ttl: For how many seconds to keep it; None is no limit.
            returns: The value's annotation, from which its objects are rebuilt.
        """
        if not key:
            return
        packed = pack(value)
        if survives(value, packed, returns):
            await write(self._port, key, encode("tool", packed), ttl)
        elif _unstorable.is_new(tool := key.partition(":tool:")[2].rsplit(":", 2)[0]):
            log.warning(
                "a %s from tool %r is not cached, because it would not come back the same: "
                "return plain data, or a model or dataclass that the return annotation names",
                type(value).__name__,
                tool,
            )


def survives(value: Any, packed: Any, returns: Any = None) -> bool:
    """Whether unpacking gives `value` again, with the same types at every depth."""
    try:
        restored = unpack(packed, returns)
        return type(restored) is type(value) and restored == value and pack(restored) == packed
    except Exception:
        return False


def _what_runs(spec: ToolSpec) -> Any:
    func, bound = spec.func, []
    while isinstance(func, partial):
        bound.append((func.args, func.keywords))
        func = func.func
    name = getattr(func, "__qualname__", type(func).__qualname__)
    named = [name, fingerprint([dict(spec.fixed), bound])] if spec.fixed or bound else name
    return [named, held] if (held := held_by(func)) else named
