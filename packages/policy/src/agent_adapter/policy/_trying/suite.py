"""A file of cases, each a call with the decision that a policy must come to."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from agent_adapter import ToolContext
from agent_adapter.authoring import suggestion
from agent_adapter.errors import AdapterError

from .._documents import read_document
from .._errors import Fault, LineOf, PolicyError
from .._facts import Fact
from .._faults import faults_in
from .._fields import Part, Text
from .._language.values import Undecided, as_duration, as_time
from .._policy import Policy
from .._verdicts import Decision, Verdict
from .bench import Caller, Tools, no_answer


def _seconds(value: Any) -> float:
    if (span := as_duration(value)) is None:
        raise ValueError("this takes a duration such as 15m, 24h or 7d")
    return span.total_seconds()


def _moment(value: Any) -> float:
    if (at := as_time(value)) is None:
        raise ValueError("this takes a time such as 2026-12-31T09:00Z")
    return at.timestamp()


class Call(Part):
    tool: Text
    arguments: dict[str, Any] = Field(default_factory=dict)


class Earlier(Call):
    """A call that succeeded: by default, just now and in the case's own run and thread."""

    result: Any = None
    ago: Annotated[float, BeforeValidator(_seconds)] = 0.0
    caller: Caller | None = None
    run: Text = "run"
    thread: Text = "thread"


class Setting(Part):
    """At the top of the file these hold for every case; a case's own replace them."""

    caller: Caller = Caller()
    state: dict[str, Any] = Field(default_factory=dict)
    now: Annotated[float | None, BeforeValidator(_moment)] = None
    earlier: list[Earlier] = Field(default_factory=list)
    facts: dict[Text, Any] = Field(default_factory=dict)
    """A fact -> its value, under a key for each argument that it takes."""


class Case(Setting):
    name: Text
    call: Call
    expect: Decision
    rule: Text | None = None
    """The rule that has to decide it."""


class Suite(Setting):
    cases: Annotated[list[Case], Field(min_length=1)]

    @property
    def fact_names(self) -> set[str]:
        return {name for setting in (self, *self.cases) for name in setting.facts}


@dataclass(frozen=True, slots=True)
class Outcome:
    case: Case
    verdict: Verdict

    @property
    def decided(self) -> Verdict:
        """Shadow rules count as enforced, since cases are how they are tried."""
        return self.verdict.shadow or self.verdict

    @property
    def passed(self) -> bool:
        deciders = [self.decided.rule, *(ask.rule for ask in self.decided.asks)]
        return self.decided.decision == self.case.expect and self.case.rule in (None, *deciders)


def read_suite(path: Path) -> tuple[Suite, LineOf]:
    data, line_of = read_document(path, what="case file", is_typed=True)
    given = data if isinstance(data, dict) else {"cases": data}
    try:
        return Suite.model_validate(given), line_of
    except ValidationError as error:
        raise _refusal(path, list(faults_in(error, given, Suite)), line_of) from None


async def run_suite(
    path: Path, load: Callable[[Mapping[str, Fact]], tuple[Policy, Tools]]
) -> tuple[list[Outcome], list[str]]:
    """Each case's outcome, and the rules that hold in none. `load` takes stand-ins for facts."""
    suite, line_of = read_suite(path)
    policy, tools = load(dict.fromkeys(suite.fact_names, no_answer))
    rules, outcomes = policy.rule_names(), []
    for index, case in enumerate(suite.cases):
        try:
            if case.rule and case.rule not in ("default", *rules):
                raise PolicyError(f"there is no rule {case.rule!r}{suggestion(case.rule, rules)}")
            outcomes.append(Outcome(case, await _decided(suite, case, policy, tools)))
        except AdapterError as error:
            raise _refusal(path, [Fault(("cases", index), str(error))], line_of) from None
    reached = {f.rule for outcome in outcomes for f in outcome.verdict.findings if f.holds}
    return outcomes, [rule for rule in rules if rule not in reached]


async def _decided(suite: Suite, case: Case, base: Policy, tools: Tools) -> Verdict:
    own = {name: getattr(case, name) for name in case.model_fields_set & {*Setting.model_fields}}
    setting = suite.model_copy(update=own)
    tables = {name: _table(table) for name, table in _merged(suite.facts, case.facts).items()}
    moment = now = time.time() if setting.now is None else setting.now
    policy = base.on_trial(facts=tables, clock=lambda: moment)

    def context(caller: Caller | None, run: str, thread: str) -> ToolContext:
        who = caller or setting.caller
        return who.context(policy.spec, run_id=run, thread_id=thread, state=setting.state)

    for call in sorted(setting.earlier, key=lambda call: -call.ago):
        moment, ctx = now - call.ago, context(call.caller, call.run, call.thread)
        try:
            await policy.remember(tools.get(call.tool), call.arguments, ctx, call.result)
        except Undecided as doubt:
            raise PolicyError(f"the earlier {call.tool} cannot be counted: {doubt}") from None
    moment, ctx = now, context(None, "run", "thread")
    return await policy.decide(tools.get(case.call.tool), case.call.arguments, ctx)


def _merged(general: Any, own: Any) -> Any:
    if not isinstance(general, Mapping) or not isinstance(own, Mapping):
        return own
    return {**general, **{key: _merged(general.get(key), part) for key, part in own.items()}}


def _table(table: Any) -> Fact:
    async def fact(*arguments: Any, **keywords: Any) -> Any:
        found = table
        for argument in (*arguments, *keywords.values()):
            if not isinstance(found, Mapping):
                raise LookupError
            found = found[argument if isinstance(argument, str) else json.dumps(argument)]
        return found

    return fact


def _refusal(path: Path, faults: list[Fault], line_of: LineOf) -> PolicyError:
    return PolicyError.listing(str(path), faults, line_of, what="case file")
