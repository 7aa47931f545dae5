"""The standard options of a Postgres URL, which asyncpg takes in other forms."""

from __future__ import annotations

import inspect
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import URL

from agent_adapter.errors import ConfigError

# asyncpg reads these from a URL of its own, and sends those that it does not know to the server.
_IN_A_DSN = {
    *("sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl", "sslpassword", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "dbname", "service"),
    *("application_name", "options", "search_path"),
}
# Nothing that is asked for is lost without these; None stands for any value.
_NEEDLESS = {
    "channel_binding": ("prefer", "disable", "require"),  # see _verify_the_server
    "gssencmode": ("prefer", "disable"),
    "client_encoding": ("utf8", "utf-8", "auto"),
    "sslcompression": ("0",),
    "sslsni": ("1",),
    **dict.fromkeys(("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count")),
    **dict.fromkeys(("fallback_application_name", "pgbouncer", "supa")),
}


def for_asyncpg(url: URL) -> tuple[URL, dict[str, Any]]:
    """`url` with only the options that SQLAlchemy can pass on, and `connect_args` for the rest."""
    keywords = inspect.signature(import_module("asyncpg").connect).parameters
    # Statements without names outlive no transaction, so a pooler such as PgBouncer can carry them.
    arguments: dict[str, Any] = {"timeout": 10, "command_timeout": 60}
    arguments |= {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}
    arguments["max_cached_statement_lifetime"] = 5  # so that plans keep up with a growing table
    kept, dsn = {}, {}
    for name, values in url.normalized_query.items():
        if name in _IN_A_DSN:
            dsn[name] = values[-1]
        elif name == "connect_timeout" and values[-1].isdecimal():
            arguments["timeout"] = int(values[-1]) or None
        elif name in ("statement_cache_size", "command_timeout") and values[-1].isdecimal():
            arguments[name] = int(values[-1])
        elif name in keywords or name in arguments:
            kept[name] = url.query[name]
        elif name not in _NEEDLESS or values[-1].lower() not in (
            _NEEDLESS[name] or [values[-1].lower()]
        ):
            raise ConfigError(
                f"the asyncpg driver cannot honour the URL's option {name!r} as it is given: "
                "take it out, or pass a function that makes an engine with another driver"
            )
    is_bound = url.normalized_query.get("channel_binding", ("",))[-1].lower() == "require"
    if is_bound or dsn.get("sslrootcert") == "system":
        _verify_the_server(dsn, kept, arguments)
    if dsn:
        arguments["dsn"] = f"postgresql://?{urlencode(dsn)}"
    return url.set(query=kept), arguments


def _verify_the_server(
    dsn: dict[str, str], kept: dict[str, Any], arguments: dict[str, Any]
) -> None:
    """Check its certificate and name, by the system's authorities unless the URL names others.

    asyncpg has no channel binding. This stops the same attack, that of a server in the middle.
    """
    if dsn.get("sslmode") == "disable" or "ssl" in kept:
        raise ConfigError(
            "channel_binding=require and sslrootcert=system need TLS with a checked certificate: "
            "take sslmode=disable or ssl= out of the URL"
        )
    dsn["sslmode"] = "verify-full"
    if dsn.get("sslrootcert", "system") != "system":
        return
    if dsn.keys() & {"sslcert", "sslcrl", "ssl_min_protocol_version", "ssl_max_protocol_version"}:
        raise ConfigError("with the URL's other TLS options, sslrootcert must name a file")
    dsn.pop("sslrootcert", None)
    arguments["ssl"] = True
