"""The mistakes in a policy that its schema cannot see. Each refuses the whole file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from agent_adapter import Principal, ToolContext, ToolSpec
from agent_adapter.authoring import suggestion

from ._callers import Callers
from ._conditions import Condition
from ._errors import Fault, Place
from ._explaining import selection
from ._facts import result_type
from ._fields import Selection
from ._history.series import Series
from ._language.checking import Checker, Signature
from ._language.past import Use
from ._language.types import ANY, Type, of_kind, of_schema, union
from ._language.values import OBJECT, TEXT, TIME
from ._plans import selects
from ._spec import PolicySpec, ToolRule

if TYPE_CHECKING:
    from ._sections import RateRule

MAX_SERIES_FOR_A_TOOL = 6
_IF_ABSENT = "; if it is absent on purpose, add optional: true"
_ANY_CALLER = dict.fromkeys(("teams", "groups", "users"))


class Known(NamedTuple):
    """The facts and the tools that conditions are checked against."""

    facts: Mapping[str, Signature]
    tools: Sequence[ToolSpec] = ()

    def named_by(self, use: Use) -> list[ToolSpec]:
        return [spec for spec in self.tools if use.names(spec.name, spec.original_name)]

    def entry_of(self, use: Use) -> Type:
        specs = self.named_by(use)
        arguments = [of_schema(spec.parameters).fields for spec in specs]
        if not specs or None in arguments:
            return ANY
        fields = {
            "tool": of_kind(TEXT),
            "at": of_kind(TIME),
            "result": union(list(map(result_type, specs))),
        }
        for name in {name for known in arguments for name in known or ()}:
            fields[name] = union([known[name] for known in arguments if known and name in known])
        return of_kind(OBJECT, fields=fields)


def conditions_of(place: Place, rule: ToolRule) -> Iterator[tuple[Place, Condition]]:
    for key, condition in (("when", rule.when), ("confirm", rule.confirm)):
        if isinstance(condition, Condition):
            yield (*place, key), condition


def own_faults(spec: PolicySpec, facts: Mapping[str, Signature]) -> Iterator[Fault]:
    """Those that need no tools, in every environment."""
    names = Counter(rule.name for rule in spec.rules)
    defaults = [spec.default] if isinstance(spec.default, str) else [*spec.default.values()]
    always_allows = "deny" not in defaults and (
        isinstance(spec.default, str) or "*" in spec.default
    )
    for index, rule in enumerate(spec.rules):
        if rule.name and names[rule.name] > 1:
            yield Fault(("rules", index, "name"), f"another rule is also named {rule.name!r}")
        if rule.allow and rule.when and not rule.confirm and always_allows:
            fix = "set default: deny, or write allow: false with the opposite condition"
            yield Fault(
                ("rules", index, "when"), f"all is allowed by default, so this stops nothing: {fix}"
            )
        for place, condition in conditions_of(("rules", index), rule):
            (checker := Checker(ANY, "the call", Known(facts))).check(condition.tree)
            yield from (Fault(place, fault) for fault in dict.fromkeys(checker.faults))


def selection_faults(place: Place, rule: Selection, specs: Sequence[ToolSpec]) -> Iterator[Fault]:
    """What in the rule's selectors matches none of these tools."""
    if rule.optional:
        return
    known = {
        "tools": {name for spec in specs for name in (spec.name, spec.original_name) if name},
        "kinds": {spec.kind for spec in specs},
        "tags": {tag for spec in specs for tag in spec.tags},
    }
    for key, names in known.items():
        for position, wanted in enumerate(getattr(rule, key) or ()):
            # A rule for all tools, or all with some effects, can have no misspelling.
            alone = rule.model_copy(update={key: [wanted], **_ANY_CALLER})
            if wanted != "*" and not any(selects(alone, spec) for spec in specs):
                hint = _prefixed(wanted, names) or suggestion(wanted, names - {wanted})
                message = f"it matches no tool with {selection(alone)}{hint or _IF_ABSENT}"
                yield Fault((*place, key, position), message)


def _prefixed(wanted: str, names: set[str]) -> str:
    """A gateway puts a source's name before each tool's, which is too far for `suggestion`."""
    found = [] if wanted in names else sorted(n for n in names if n.endswith(f"_{wanted}"))
    return f"; did you mean {' or '.join(map(repr, found[:3]))}?" if found else ""


def rate_faults(place: Place, rule: RateRule, specs: Sequence[ToolSpec]) -> Iterator[Fault]:
    kinds = set(chain(["llm"], (spec.kind for spec in specs)))
    if rule.kind not in kinds and not rule.optional:
        hint = suggestion(rule.kind, kinds) or _IF_ABSENT
        yield Fault((*place, "kind"), f"it matches no tool with kind {rule.kind}{hint}")


def condition_faults(place: Place, rule: ToolRule, known: Known) -> Iterator[Fault]:
    """What in the rule's conditions does not fit the tools that it selects, or reads calls of."""
    names = {spec.name for spec in known.tools}
    for where, condition in conditions_of(place, rule):
        found: list[str] = []
        for spec in (spec for spec in known.tools if selects(rule, spec)):
            checker = Checker(of_schema(spec.parameters), f"tool {spec.name!r}", known)
            checker.check(condition.tree)
            found += checker.faults
        for use in condition.uses.values():
            for glob in () if rule.optional else use.tools:
                if not known.named_by(Use((glob,), use.per, None, None)):
                    found.append(
                        f"calls({glob!r}) matches no tool{suggestion(glob, names) or _IF_ABSENT}"
                    )
            for spec in () if use.by is None else known.named_by(use):
                checker = Checker(
                    of_schema(spec.parameters), f"by= is for tool {spec.name!r} too, which", known
                )
                checker.value(use.by)  # type: ignore[arg-type]
                found += checker.faults
        yield from (Fault(where, fault) for fault in list(dict.fromkeys(found))[:5])


def series_faults(spec: ToolSpec, series: Iterable[Series]) -> Iterator[Fault]:
    """One commit has room for only so many."""
    if len(set(series)) > MAX_SERIES_FOR_A_TOOL:
        yield Fault(
            ("rules",),
            f"a call of {spec.name!r} reads or joins over {MAX_SERIES_FOR_A_TOOL} kinds of "
            "calls(): let more of them share their per= and by=",
        )


def caller_faults(
    place: Place, rule: Selection, principals: Sequence[Principal], callers: Callers
) -> Iterator[Fault]:
    """Each team, group and user of the rule that none of `principals` is or has."""
    contexts = [ToolContext(principal=principal) for principal in principals]
    for key in () if rule.optional else ("teams", "groups", "users"):
        known = [callers.describe(ctx)[key] for ctx in contexts] if key != "users" else []
        names = {name for own in known for name in own} or {
            p.id for p in principals if key == "users"
        }
        for position, wanted in enumerate(getattr(rule, key) or ()):
            alone = rule.model_copy(
                update={"teams": None, "groups": None, "users": None, key: [wanted]}
            )
            if not any(callers.include(alone, ctx) for ctx in contexts):
                hint = suggestion(wanted, names) or _IF_ABSENT
                yield Fault(
                    (*place, key, position), f"no caller has the {key[:-1]} {wanted!r}{hint}"
                )
