"""Whose calls have paused, for a host that answers a pause outside its `use_context` block."""

from __future__ import annotations

import threading
from collections import OrderedDict

from agent_adapter import ToolContext
from agent_adapter.errors import IntegrationError

MAX_PAUSED_CALLS = 1000
_Key = tuple[str, str, str]
_lock = threading.Lock()


class Pauses:
    """The host's context for the latest paused calls, by call id, digest and turn."""

    def __init__(self) -> None:
        self._hosts: OrderedDict[_Key, dict[tuple[str, str], ToolContext | None]] = OrderedDict()

    def note(self, key: _Key, host: ToolContext | None) -> None:
        with _lock:
            hosts = self._hosts.setdefault(key, {})
            self._hosts.move_to_end(key)
            if len(hosts) < MAX_PAUSED_CALLS:
                hosts[_who(host)] = host
            if len(self._hosts) > MAX_PAUSED_CALLS:
                self._hosts.popitem(last=False)

    def host_of(self, tool: str, key: _Key) -> ToolContext | None:
        with _lock:
            found = self._hosts.get(key) or self._hosts.get((*key[:2], ""), {})
            hosts = list(found.values())
        if len(hosts) > 1:
            raise IntegrationError(
                f"several conversations have paused on this call of {tool!r}, under one call id: "
                "resolve it inside its own run's use_context block"
            )
        return hosts[0] if hosts else None


def _who(host: ToolContext | None) -> tuple[str, str]:
    return ("", "") if host is None else (host.owner, host.run_id)
