"""`agent-adapter policy`."""

from __future__ import annotations

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from agent_adapter import Executor
from agent_adapter.cli import FAILED, json_option, load_executor, load_reference, say, say_json
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import CallableGuard
from agent_adapter.hooks.builtin.budgets import MemoryBudgetStore
from agent_adapter.state import open_state

from ._documents import read_document
from ._errors import Fault, PolicyError
from ._facts import Fact
from ._language.functions import BUILT_IN
from ._loading import load_policy
from ._policy import Policy
from ._schema import policy_schema
from ._trying import bench, suite
from ._trying.bench import Caller, Tools

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.argument("file", type=_FILE),
    click.option("--env", help="The environment; by default, AA_ENV."),
    click.option("--tools", metavar="MODULE:REGISTRY", help="The tools that the rules must fit."),
    click.option("--facts", metavar="MODULE:DICT", help="The facts that the host passes."),
    click.option(
        "--given", multiple=True, metavar="NAME", help="A guard, store or fact of the host's."
    ),
    click.option("--allow-relax", is_flag=True, help="Accept its `relax` list."),
    json_option,
)


@dataclass
class _Source:
    """A policy file, with what its host would give it."""

    file: Path
    env: str | None
    tools: str | None
    facts: str | None
    given: tuple[str, ...]
    allow_relax: bool

    @cached_property
    def executor(self) -> Executor | None:
        return None if self.tools is None else load_executor(self.tools)

    def load(self, fallbacks: Mapping[str, Fact] | None = None) -> Policy:
        """`fallbacks` stand in for the facts that neither the host nor a known tool gives."""
        facts = {} if self.facts is None else load_reference(self.facts)
        if not isinstance(facts, Mapping):
            raise ConfigError(f"{self.facts} must be a dict of functions, by their names")
        named = (name for name in self.given if name.isidentifier() and name not in BUILT_IN)
        stand_ins = {**dict.fromkeys(named, bench.no_answer), **(fallbacks or {})}
        data = read_document(self.file)[0] if self.executor is not None and stand_ins else None
        from_tools = data.get("facts") or () if isinstance(data, dict) else ()
        return load_policy(
            self.file,
            env=self.env,
            allow_relax=self.allow_relax,
            guards={name: CallableGuard(lambda stage, payload: False) for name in self.given},
            stores={name: MemoryBudgetStore() for name in self.given},
            facts={n: fact for n, fact in stand_ins.items() if n not in from_tools} | {**facts},
        )

    def fitted(self, fallbacks: Mapping[str, Fact] | None = None) -> tuple[Policy, Tools]:
        loaded = self.load(fallbacks)
        registry = None if self.executor is None else self.executor.registry
        if registry is not None:
            loaded.meet(registry)
        elif unread := loaded.spec.facts.keys() - {*(fallbacks or ()), *self.given}:
            raise ConfigError(f"the fact {min(unread)} comes from a tool, so it needs --tools")
        return loaded, Tools(registry, loaded.spec)


def _with_source(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        command(_Source(*(options.pop(field.name) for field in fields(_Source))), **options)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run


@click.group()
def policy() -> None:
    """Check a policy file, and try it before it is turned on."""


@policy.command()
@_with_source
@click.option("--explain", multiple=True, metavar="TOOL", help="Show only this tool's rules.")
def check(source: _Source, explain: tuple[str, ...], as_json: bool) -> None:
    """Validate FILE, and print the rules that it sets."""
    executor, lines = source.executor, list[str]()
    try:
        loaded = source.load()
        problems = [] if executor is None else loaded.unmatched(executor.registry)
        if executor is not None:
            loaded.limited(executor.limits)
        specs = {} if executor is None else {spec.name: spec for spec in executor.registry}
        lines = [str(loaded.explain(specs.get(t, t))) for t in explain] or loaded.describe()
    except PolicyError as error:
        problems = list(error.problems or [str(error)])
    if as_json:
        say_json({"ok": not problems, "problems": problems, "rules": lines})
    else:
        for line in lines:
            say(line)
        for problem in problems:
            say(f"{source.file}: {problem}", err=True)
    raise click.exceptions.Exit(FAILED if problems else 0)


@policy.command()
@_with_source
@click.argument("cases", type=_FILE)
@click.option("--every-rule", is_flag=True, help="Fail also if a rule holds in no case.")
def test(source: _Source, cases: Path, every_rule: bool, as_json: bool) -> None:
    """Decide each call in CASES under FILE, and fail if one is not as expected. No call is made."""
    outcomes, unreached = asyncio.run(suite.run_suite(cases, source.fitted))
    failed = [outcome for outcome in outcomes if not outcome.passed]
    is_ok = not failed and not (every_rule and unreached)
    if as_json:
        listed = [
            {"name": one.case.name, "passed": one.passed, **bench.as_json(one.verdict)}
            for one in outcomes
        ]
        say_json({"ok": is_ok, "cases": listed, "unreached": unreached})
    else:
        for outcome in failed:
            case = outcome.case
            wanted = case.expect + f" by {case.rule}" * bool(case.rule)
            say(f"FAILED {case.name}: expected {wanted}, got {bench.verdict_line(outcome.decided)}")
            for line in bench.finding_lines(outcome.verdict):
                say(f"  {line}")
        for rule in unreached:
            say(f"no case reaches {rule}")
        say(f"{len(outcomes) - len(failed)} passed, {len(failed)} failed")
    raise click.exceptions.Exit(0 if is_ok else FAILED)


@policy.command()
@_with_source
@click.argument("tool")
@click.argument("arguments", default="{}")
@click.option("--user", default="", help="The caller's user id.")
@click.option("--principal", default="", help="The caller's principal id.")
@click.option("--team", multiple=True, help="A team of the caller's.")
@click.option("--group", multiple=True, help="A group of the caller's.")
@click.option("--claims", default="{}", metavar="JSON", help="The principal's claims.")
@click.option("--run-state", default="{}", metavar="JSON", help="What state() gives.")
@click.option("--run", default="run", help="The run that calls() reads.")
@click.option("--thread", default="thread", help="The thread that calls() reads.")
@click.option("--state", metavar="FILE|URL", help="The state store that holds the earlier calls.")
def explain(source: _Source, tool: str, arguments: str, as_json: bool, **who: Any) -> None:
    """Show what each rule of FILE makes of a call of TOOL with these JSON ARGUMENTS."""
    loaded, tools = source.fitted()
    caller = Caller(
        user=who["user"],
        principal=who["principal"],
        teams=list(who["team"]) or None,
        groups=list(who["group"]) or None,
        claims=_object(who["claims"], "--claims"),
    )
    ctx = caller.context(loaded.spec, run_id=who["run"], thread_id=who["thread"])
    ctx.state = _object(who["run_state"], "--run-state")
    if where := who["state"]:
        if "://" not in where and not Path(where).expanduser().is_file():
            raise ConfigError(f"there is no state store at {where}")
        ctx.store = open_state(where)
    verdict = asyncio.run(loaded.decide(tools.get(tool), _object(arguments, "ARGUMENTS"), ctx))
    if as_json:
        say_json(bench.as_json(verdict))
    else:
        for line in (bench.verdict_line(verdict), *bench.finding_lines(verdict)):
            say(line)


@policy.command()
@_with_source
@click.argument("runs", default=".agent_adapter/runs", type=click.Path(exists=True, path_type=Path))
@click.option("--callers", type=_FILE, help="A file of each caller's teams, groups and claims.")
@click.option("--check", "fails", is_flag=True, help="Fail unless every decision is the same.")
def replay(source: _Source, runs: Path, callers: Path | None, fails: bool, as_json: bool) -> None:
    """Show what FILE would have decided differently on the recorded RUNS. No call is made."""
    from ._trying import replay as replaying

    report = asyncio.run(replaying.replay(*source.fitted(), runs, _callers_in(callers)))
    if as_json:
        changed = [
            {"run_id": call.run_id, "call_id": call.call_id, "tool": call.tool}
            | {"was": call.decision, "now": now.decision, "rule": now.rule, "reason": now.reason}
            for call, now in report.changed
        ]
        unknown = [
            {"run_id": call.run_id, "call_id": call.call_id, "tool": call.tool, "why": why}
            for call, why in report.unknown
        ]
        say_json({"same": report.same, "changed": changed, "unknown": unknown})
    else:
        for call, now in report.changed:
            where = f"{call.tool} ({call.run_id}, {call.call_id})"
            say(f"{where}: was {call.decision}, now {bench.verdict_line(now)}")
        for (tool, why), count in Counter((c.tool, why) for c, why in report.unknown).items():
            say(f"cannot tell for {count} of {tool}: {why}")
        say(f"{report.same} the same, {len(report.changed)} changed, {len(report.unknown)} unknown")
    raise click.exceptions.Exit(FAILED if fails and (report.changed or report.unknown) else 0)


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file."""
    say_json(policy_schema())


def _object(text: str, name: str) -> dict[str, Any]:
    try:
        if isinstance(found := json.loads(text), dict):
            return found
    except ValueError:
        pass
    raise click.UsageError(f"""{name} must be a JSON object, such as '{{"amount": 5}}'.""")


def _callers_in(path: Path | None) -> dict[str, Caller]:
    if path is None:
        return {}
    data, line_of = read_document(path, what="file of callers", is_typed=True)
    try:
        return TypeAdapter(dict[str, Caller]).validate_python(data)
    except ValidationError as error:
        faults = [Fault(found["loc"], found["msg"]) for found in error.errors()]
        raise PolicyError.listing(str(path), faults, line_of, what="file of callers") from None
