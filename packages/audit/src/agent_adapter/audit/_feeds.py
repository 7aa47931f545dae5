"""Copies of the log's entries for a SIEM: JSON lines, syslog and OTLP."""

from __future__ import annotations

import asyncio
import json
import os
import socket
import ssl
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from agent_adapter.authoring import checks_types, to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import in_thread

from ._chain import shortened
from ._entries import AuditEntry
from ._folder import private
from ._names import readable

_TIMEOUT_S = 10.0
_SYSLOG_PORTS = {"udp": 514, "tcp": 514, "tls": 6514}
_LOG_AUDIT_INFO = 13 * 8 + 6


class AuditFeed(Protocol):
    """Gets each entry once the log has it."""

    async def send(self, entries: Sequence[AuditEntry], /) -> None:
        """Deliver them, or raise; they are then sent again.

        Args:
            entries: The entries that have been stored, in order.
        """


@checks_types
class JsonLinesFeed:
    """Adds a line of JSON to a file for each entry.

    Args:
        path: The file; `-` is standard error.

    Raises:
        ConfigError: It cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = None if path == "-" else Path(path).expanduser().absolute()
        try:
            self._append("")
        except OSError as error:
            raise ConfigError(f"cannot write the audit feed to {path}: {error.strerror}") from error

    async def send(self, entries: Sequence[AuditEntry]) -> None:
        await in_thread(self._append, "".join(f"{_line(entry)}\n" for entry in entries))

    def _append(self, text: str) -> None:
        if self._path is None:
            print(text, end="", file=sys.stderr, flush=True)
            return
        with open(self._path, "ab", 0, opener=private) as file:  # anew, since it may be rotated
            file.write(text.encode())


@checks_types
class SyslogFeed:
    """Sends each entry as an RFC 5424 message.

    Args:
        url: `udp://`, `tcp://` or `tls://`, and then `HOST:PORT`.

    Raises:
        ConfigError: It is not such an address.
    """

    def __init__(self, url: str) -> None:
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme not in _SYSLOG_PORTS or not parts.hostname:
            raise ConfigError("a syslog address is like udp://host:514, tcp://host or tls://host")
        self._scheme, self._address = (
            parts.scheme,
            (parts.hostname, parts.port or _SYSLOG_PORTS[parts.scheme]),
        )

    async def send(self, entries: Sequence[AuditEntry]) -> None:
        origin = f"{socket.gethostname() or '-'} agent-adapter {os.getpid()} audit -"
        messages = [
            f"<{_LOG_AUDIT_INFO}>1 {_time(e)} {origin} {_line(e)}".encode() for e in entries
        ]
        async with asyncio.timeout(_TIMEOUT_S):
            await (self._as_datagrams if self._scheme == "udp" else self._as_stream)(messages)

    async def _as_datagrams(self, messages: list[bytes]) -> None:
        connect = asyncio.get_running_loop().create_datagram_endpoint
        transport, _ = await connect(asyncio.DatagramProtocol, remote_addr=self._address)
        for message in messages:
            transport.sendto(message)
        transport.close()

    async def _as_stream(self, messages: list[bytes]) -> None:
        secure = ssl.create_default_context() if self._scheme == "tls" else None
        _, writer = await asyncio.open_connection(*self._address, ssl=secure)
        try:
            writer.write(b"".join(b"%d %s" % (len(message), message) for message in messages))
            await writer.drain()
        finally:
            writer.close()
            await writer.wait_closed()


@checks_types
class OtlpFeed:
    """Posts entries as OTLP log records in JSON.

    Args:
        url: A collector's whole address for logs, such as `https://collector:4318/v1/logs`.
        headers: Sent with each request.

    Raises:
        ConfigError: `url` is not an HTTP address.
    """

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ConfigError("an OTLP address is like https://collector:4318/v1/logs")
        self._url, self._headers = url, dict(headers or {})

    async def send(self, entries: Sequence[AuditEntry]) -> None:
        import httpx2  # here, since a coding agent's hook loads this package for every call

        service = _attributes({"service.name": "agent-adapter"})
        scope = {"scope": {"name": "agent_adapter.audit"}, "logRecords": list(map(_otlp, entries))}
        body = {"resourceLogs": [{"resource": {"attributes": service}, "scopeLogs": [scope]}]}
        async with httpx2.AsyncClient(headers=self._headers, timeout=_TIMEOUT_S) as client:
            (await client.post(self._url, json=body)).raise_for_status()


def _facts(entry: AuditEntry) -> dict[str, Any]:
    named = {"action": entry.action, "run_id": entry.run_id, "call_id": entry.call_id}
    facts = {"time": _time(entry), **named, "caller_name": readable(entry.owner), **entry.data}
    return shortened(to_jsonable({name: value for name, value in facts.items() if value != ""}))  # type: ignore[no-any-return]


def _line(entry: AuditEntry) -> str:
    """ASCII, so that no text in it can end the line or the message."""
    return json.dumps(_facts(entry), separators=(",", ":"))


def _time(entry: AuditEntry) -> str:
    return datetime.fromtimestamp(entry.ts, UTC).isoformat(timespec="milliseconds")


def _otlp(entry: AuditEntry) -> dict[str, Any]:
    return {
        "timeUnixNano": str(int(entry.ts * 1e9)),
        "severityNumber": 9,
        "eventName": entry.action,
        "body": {"stringValue": _line(entry)},
        "attributes": _attributes({f"agent_adapter.{k}": v for k, v in _facts(entry).items()}),
    }


def _attributes(facts: Mapping[str, Any]) -> list[dict[str, Any]]:
    texts = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in facts.items()
    }
    return [{"key": name, "value": {"stringValue": text}} for name, text in texts.items()]
