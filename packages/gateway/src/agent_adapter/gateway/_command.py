"""`agent-adapter gateway`. What a subcommand needs is imported when it runs, not for `--help`."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
from contextlib import closing, redirect_stdout, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_adapter.cli import FAILED, json_option, say
from agent_adapter.errors import ConfigError

if TYPE_CHECKING:
    from ._settings import Settings

_file = click.argument(
    "file", default="gateway.yaml", type=click.Path(dir_okay=False, path_type=Path)
)


class _ServesByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = bool(args) and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["serve", *args])


@click.group(cls=_ServesByDefault)
def gateway() -> None:
    """Serve MCP servers, OpenAPI documents and Python tools as one, behind approvals.

    \b
    agent-adapter gateway --init    writes gateway.yaml
    agent-adapter gateway lock      accepts its sources' tools
    agent-adapter gateway check     validates the file, its policy and its lock
    agent-adapter gateway [FILE]    is short for `gateway serve`
    """


@gateway.command()
@_file
@click.option("--init", is_flag=True, help="Write a commented FILE, and stop.")
@click.option("--stdio", is_flag=True, help="Serve one MCP client, which started this command.")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--allow-anonymous", is_flag=True, help="Serve this machine, with no tokens.")
@click.option("--state", metavar="FILE|URL", help="In place of the file's `state`.")
def serve(
    file: Path,
    init: bool,
    stdio: bool,
    host: str,
    port: int,
    allow_anonymous: bool,
    state: str | None,
) -> None:
    """Serve the sources in FILE: an HTTP API, with MCP at /mcp.

    Callers log in as the file's `sign_in` says, or with a token of AGENT_ADAPTER_TOKENS,
    which is like TOKEN=ID,TOKEN=ID+SCOPE+SCOPE.
    """
    if init:
        return _write_template(file)
    from agent_adapter.integrations.base.serving import is_loopback

    from ._gateway import Gateway
    from ._loading import load_settings
    from ._log import log
    from ._logins import static_tokens
    from ._serving import on_http, on_stdio

    given = state if not state or "://" in state else str(Path(state).expanduser().absolute())
    file = file.absolute()
    secrets = _enter(file)[0].secrets

    def read() -> Settings:
        settings = load_settings(file, secrets)
        return settings.model_copy(update={"state": given or settings.state})

    tokens = {} if stdio else static_tokens(read(), allow_anonymous)
    if allow_anonymous and not is_loopback(host):
        raise ConfigError(f"--allow-anonymous serves only this machine: use tokens for {host!r}")
    log.setLevel(logging.INFO)
    with redirect_stdout(sys.stderr):  # over stdio, a print on import would reach the client
        built = Gateway(read(), file, read, tokens.values())
    with closing(built), suppress(KeyboardInterrupt):
        return asyncio.run(on_stdio(built)) if stdio else on_http(built, host, port, tokens)


@gateway.command()
@_file
@click.option("--yes", is_flag=True, help="Accept every difference without asking.")
@click.option("--check", is_flag=True, help="Only show the differences, and fail if there are any.")
@json_option
def lock(file: Path, yes: bool, check: bool, as_json: bool) -> None:
    """Show the sources' new and changed tools, and accept them."""
    if yes and check:
        raise click.UsageError("--check accepts nothing, so leave out --yes.")
    from ._review import review
    from ._sources import sources_in

    settings, lock_file = _enter(file)
    sources = sources_in(settings, lock_file)
    agrees = review(sources, lock_file, yes=yes, check=check, as_json=as_json)
    raise click.exceptions.Exit(0 if agrees else FAILED)


@gateway.command()
@_file
def check(file: Path) -> None:
    """Validate FILE, its policy and its lock, as for CI. It starts no program and opens no store.

    If AGENT_ADAPTER_TOKENS is set, the policy's teams, groups and users are checked against it.
    """
    from agent_adapter.integrations.base.serving import tokens_from_env

    from . import _checking

    has_tokens = bool(os.environ.get("AGENT_ADAPTER_TOKENS"))
    callers = tokens_from_env(False).values() if has_tokens else None
    count, warnings = _checking.check(*_enter(file), callers)
    for line in warnings:
        say(line, err=True)
    say(f"{file.name} is valid, and serves {count} tool{'s' * (count != 1)}.")


@gateway.command()
@_file
@click.option("--port", default=8780, show_default=True, type=click.IntRange(1, 65535))
@click.option("--url", help="Where browsers reach it, if that is through a proxy.")
def ui(file: Path, port: int, url: str | None) -> None:
    """Serve the viewer on this machine, to approvers who log in as FILE's `sign_in` says."""
    from ._viewing import viewer_of

    viewing = viewer_of(_enter(file)[0], url or f"http://127.0.0.1:{port}", port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the audit log is sealed
    with suppress(KeyboardInterrupt), viewing as server:
        print(f"The viewer is at {server.url}", flush=True)
        server.serve_forever()


def _enter(file: Path) -> tuple[Settings, Path]:
    """Paths start at the file's folder, since a desktop client starts us in any folder."""
    from ._loading import load_settings
    from ._secrets import MaskingFormatter

    settings, lock_file = load_settings(file), file.absolute().with_suffix(".lock")
    os.chdir(lock_file.parent)
    handler = logging.StreamHandler()
    handler.setFormatter(MaskingFormatter(settings.secrets, settings.logs == "json"))
    logging.basicConfig(handlers=[handler])
    return settings, lock_file


def _write_template(file: Path) -> None:
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise ConfigError(f"--init writes YAML, so the name must end in .yaml; got {file}")
    if file.exists():
        raise ConfigError(f"{file} exists: edit it, or name another file")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(files(__package__).joinpath("template.yaml").read_bytes())
    say(f"Wrote {file}. List your sources in it, then run `agent-adapter gateway lock {file}`.")
