"""`agent-adapter tools`."""

from __future__ import annotations

import json
import math
import sys
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.approval import ApprovalPort, ConsoleApproval
from agent_adapter.errors import SchemaNotPortable
from agent_adapter.schema import anthropic_schema, gemini_schema, openai_schema

from ._output import FAILED, PENDING, json_option, json_value, say, say_json, say_table, shortened
from ._references import load_executor
from ._state import on_state, state_option

_DIALECTS = {"openai": openai_schema, "anthropic": anthropic_schema, "gemini": gemini_schema}
_CHARS_PER_TOKEN = 4
_source = click.argument("source", metavar="MODULE:REGISTRY")


@click.group()
def tools() -> None:
    """List, show, call and check tools. MODULE:REGISTRY names a Registry or an Executor."""


def _facts(spec: aa.ToolSpec) -> dict[str, Any]:
    plain = ("name", "description", "kind", "tags", "effects", "requires", "idempotent")
    confirm = spec.confirm if isinstance(spec.confirm, bool) else "by rule"
    facts = {name: getattr(spec, name) for name in (*plain, "timeout", "retries", "cache_ttl")}
    return facts | {"confirm": confirm, "parameters": spec.parameters}


@tools.command("list")
@_source
@json_option
def list_tools(source: str, as_json: bool) -> None:
    """List the tools."""
    specs = list(load_executor(source).registry)
    if as_json:
        return say_json(list(map(_facts, specs)))
    if not specs:
        return say(f"{source} has no tools: add one with @registry.tool.")
    asks: dict[object, str] = {True: "always", False: "-"}
    rows = (
        (s.name, s.effects or "-", asks.get(s.confirm, "by rule"), s.description.split("\n")[0])
        for s in specs
    )
    return say_table(
        ["TOOL", "EFFECTS", "APPROVAL", "DOES"], ((*r[:3], shortened(r[3])) for r in rows)
    )


@tools.command()
@_source
@click.argument("name")
@click.option("--provider", type=click.Choice(list(_DIALECTS)), help="Show its schema as sent.")
@json_option
def show(source: str, name: str, provider: str | None, as_json: bool) -> None:
    """Show a tool's settings and its schema."""
    spec = load_executor(source).registry.get(name)
    facts = _facts(spec)
    if provider is not None:
        facts["parameters"] = _rendered(spec, provider).schema
    if as_json:
        return say_json(facts)
    schema = facts.pop("parameters")
    for key, value in facts.items():
        if value:
            say(f"{key}: {', '.join(sorted(value)) if isinstance(value, frozenset) else value}")
    return say(f"parameters: {json.dumps(schema, indent=2, ensure_ascii=False)}")


@tools.command()
@_source
@click.argument("name")
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--args", "text", default="{}", metavar="JSON", help="The arguments, as an object.")
@click.option("--user", default="", help="The caller's user id.")
@click.option("--yes", is_flag=True, help="Approve the call, if it needs that.")
@state_option
@click.option("--approvals", metavar="URL", help="Park it here instead, if it needs approval.")
@json_option
def call(
    source: str,
    name: str,
    pairs: tuple[str, ...],
    text: str,
    user: str,
    yes: bool,
    state: str | None,
    approvals: str | None,
    as_json: bool,
) -> None:
    """Call a tool through the executor. A call that needs approval asks at the terminal."""
    executor, arguments = load_executor(source), json_value("--args", text)
    for pair in pairs:
        key, has_value, value = pair.partition("=")
        if not has_value:
            raise click.UsageError(f"Write an argument as KEY=VALUE; got {pair!r}.")
        arguments[key] = value
    if yes and approvals:
        raise click.UsageError("Give --yes or --approvals, not both.")
    executor = on_state(executor, state, approvals)
    executor = executor.derive(approval=_port(executor, yes))
    asked = aa.ToolCall(name=executor.registry.get(name).name, arguments=arguments)
    result = executor.run_call_sync(asked, executor.context(user_id=user))
    if as_json:
        outcome = {"status": result.status, "value": result.value, "error": result.error}
        outcome |= {} if result.edited is None else {"edited_args": result.edited}
        say_json(outcome | {"approval_id": result.approval_id or None})
    elif result.error is None:
        say(result.text)
    else:
        parked = f" as {result.approval_id}" if result.status == "pending" else ""
        say(f"{result.status}: {result.error.message}{parked}", err=True)
    raise click.exceptions.Exit({"ok": 0, "pending": PENDING}.get(result.status, FAILED))


def _port(executor: aa.Executor, yes: bool) -> ApprovalPort | None:
    if yes:
        return aa.AutoApprove(reason="--yes")
    if executor.approval is not None:
        return None
    return ConsoleApproval() if sys.stdin.isatty() else aa.AutoDeny(reason="pass --yes to approve")


def _rendered(spec: aa.ToolSpec, provider: str) -> Any:
    options = {} if provider == "gemini" else {"strict": spec.portable}
    render: Any = _DIALECTS[provider]
    return render(spec.parameters, **options)


def _verdict(spec: aa.ToolSpec, provider: str) -> dict[str, Any]:
    try:
        wire = _rendered(spec, provider)
    except SchemaNotPortable as error:
        return {"verdict": "refused", "tokens": 0, "problems": error.problems or [str(error)]}
    sent = json.dumps([spec.name, spec.description, wire.schema], separators=(",", ":"))
    verdict = "strict" if wire.strict else "ok" if provider == "gemini" else "non-strict"
    return {"verdict": verdict, "tokens": math.ceil(len(sent) / _CHARS_PER_TOKEN), "problems": []}


@tools.command(short_help="Show how each provider takes each tool.")
@_source
@click.option("--strict", is_flag=True, help="Also fail if a tool would be sent non-strict.")
@json_option
def check(source: str, strict: bool, as_json: bool) -> None:
    """Show how each provider takes each tool, and about how many tokens it adds to a request."""
    registry = load_executor(source).registry
    found = {spec.name: {name: _verdict(spec, name) for name in _DIALECTS} for spec in registry}
    totals = {name: sum(row[name]["tokens"] for row in found.values()) for name in _DIALECTS}
    failing = ("refused", "non-strict") if strict else ("refused",)
    is_ok = not any(v["verdict"] in failing for row in found.values() for v in row.values())
    if as_json:
        say_json({"ok": is_ok, "tools": found, "estimated_tokens": totals})
    else:
        rows = [
            [name, *(f"{v['verdict']} ~{v['tokens']}" for v in row.values())]
            for name, row in found.items()
        ]
        total = ["in all", *(f"~{count} tokens" for count in totals.values())]
        say_table(["TOOL", *map(str.upper, _DIALECTS)], [*rows, total])
        for name, row in found.items():
            for problem in dict.fromkeys(
                p for verdict in row.values() for p in verdict["problems"]
            ):
                say(f"{name}: {problem}")
        say(f"Tokens are estimated, at {_CHARS_PER_TOKEN} characters each.")
    raise click.exceptions.Exit(0 if is_ok else FAILED)
