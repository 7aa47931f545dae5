"""What a policy file may say."""

from __future__ import annotations

import ast
import inspect
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from agent_adapter import approval
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Action, Stage

from ._conditions import Condition

T = TypeVar("T")
VERSION = 1
Default = Literal["allow", "deny"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _one_name(value: Any) -> Any:
    # Read as one name, a list in a text would match nothing, and a rule would silently not hold.
    if isinstance(value, str) and "," in value:
        raise ValueError(f"{value!r} is one name with a comma: write a list, as in [a, b]")
    return value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("this takes a number, not true or false")
    return value


def _version(value: Any) -> Any:
    if str(value) != str(VERSION):
        raise ValueError(f"this release reads version {VERSION}: upgrade Agent Adapter for others")
    return VERSION


def _confirm(value: Any) -> Literal[True] | Condition | None:
    word = str(value).strip().lower()
    if value is None or isinstance(value, Condition):
        return value
    if word in ("true", "yes", "on", "always"):
        return True
    if word in ("false", "no", "off", "never"):
        raise ValueError("a policy can only add approvals: write true or a condition, or remove it")
    return Condition(value)


def _when(value: Any) -> Condition | None:
    if isinstance(value, bool):
        raise ValueError("this takes a condition: remove it from a rule that always holds")
    return value if value is None or isinstance(value, Condition) else Condition(value)


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Text, BeforeValidator(_one_name)]
OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(_listed)]
Names = OneOrMore[Name]
Count = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Span = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Confirm = Annotated[
    Literal[True] | Condition | None,
    PlainValidator(_confirm),
    PlainSerializer(lambda value: value.text if isinstance(value, Condition) else value),
    WithJsonSchema({"anyOf": [{"const": True}, {"type": "string"}, {"type": "null"}]}),
]
When = Annotated[
    Condition | None,
    PlainValidator(_when),
    PlainSerializer(lambda value: None if value is None else value.text),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "null"}]}),
]
Mode = Literal["enforce", "shadow"]


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        arbitrary_types_allowed=True,
    )


class Selection(Part):
    """A rule holds where every selector that it has matches; any one item of a list is enough."""

    tools: Names = Field(default_factory=lambda: ["*"])
    """Tool names or globs, such as `get_*`."""
    kinds: Names | None = None
    """The tools' `kind`."""
    tags: Names | None = None
    """The tools' tags."""
    envs: Names | None = None
    """The environments in which it holds."""
    teams: Names | None = None
    """The callers' teams, or globs of them."""
    users: Names | None = None
    """The callers' user ids or principal ids, or globs such as `*@example.com`."""
    effects: OneOrMore[Literal["read", "write", "destructive", "unknown"]] | None = None
    """The tools' declared `effects`; `unknown` for those that declare none."""
    groups: Names | None = None
    """The callers' groups, or globs of them."""
    optional: bool = False
    """The tools or callers that it names may be absent. Otherwise that refuses the file."""


class Approvers(Part):
    """Who must approve a call. Its own caller is never one of them."""

    users: Names | None = None
    """Reviewers' names, or globs of them."""
    groups: Names | None = None
    """Groups in the reviewer's `groups` claim, or globs of them."""
    count: Count | None = None
    """How many different people must approve; by default, one."""
    escalate_to: Names | None = None
    """More groups, which can approve once the call has waited `escalate_after_s`."""
    escalate_after_s: Span | None = None
    """Seconds from the request until then."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.users is self.groups is None and self.count is None:
            raise ValueError("this names nobody: give it users, groups or a count")
        try:
            self.rule()
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return self

    def rule(self) -> approval.Approvers:
        """The same, as the executor takes it."""
        return approval.Approvers.of(self.model_dump(exclude_none=True))


class ToolRule(Selection):
    """Allows or denies tools, or has their calls approved. A denial wins over any allowance."""

    allow: bool | None = None
    """False denies and hides the tools; true lifts a default of `deny`."""
    confirm: Confirm = None
    """Ask for approval: always, or when this condition on the arguments holds."""
    reason: str = ""
    """Told to the model with a denial, and shown to reviewers."""
    when: When = None
    """The rule holds only for the calls that meet this condition."""
    name: Text | None = None
    """Names the rule in the audit log and in reports."""
    mode: Mode | None = None
    """In `shadow`, what it would decide is recorded and not enforced; by default, the file's."""
    approvers: Approvers | None = None
    """With `confirm`: the only people who can approve. By default, any reviewer can."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.allow is None and self.confirm is None:
            raise ValueError("this rule does nothing: give it allow or confirm")
        if self.approvers is not None and self.confirm is None:
            raise ValueError("approvers decide what confirm asks: add confirm")
        if self.allow is False and self.confirm is not None:
            raise ValueError("a denied call is never approved: remove confirm, or allow")
        return self


class GuardRule(Selection):
    """A content guard on the selected tools, and on the selected callers' model calls."""

    guard: Text
    """pii, blocklist, presidio, nemo:FOLDER, or a name that the host passes in `guards=`."""
    on: OneOrMore[Stage] | None = None
    """The stages; by default the guard's own, without the model's if tools are selected."""
    action: Action | None = None
    """What follows a finding; by default the guard's own, which is block."""
    entities: OneOrMore[Text] | None = None
    """What to look for: kinds for pii, terms for blocklist, entities for presidio."""


class BudgetRule(Part):
    """A cap on spend in a scope, for good or in each UTC day or month."""

    max_usd: Amount
    """The cap."""
    name: Text = "budget"
    """Budgets with the same name, scope and period share their accounts."""
    scope: Literal["run", "thread", "global", "principal", "user", "team"] = "run"
    """Who shares an account."""
    per: Literal["day", "month"] | None = None
    """The period after which an account starts from zero."""
    on_exceed: Literal["warn", "stop"] = "stop"
    """Whether a call past the cap is stopped, or only logged."""
    store: Text = "memory"
    """memory, a store's URL, or a name that the host passes in `stores=`."""
    envs: Names | None = None
    """The environments in which it holds; by default, all."""


class RateRule(Part):
    """At most `calls` in `per` seconds, for a kind of tool or for `llm`."""

    kind: Name
    """The kind of tool, or `llm` for model calls."""
    calls: Annotated[int, Field(ge=1), BeforeValidator(_not_a_flag)]
    """The number of calls."""
    per: Span
    """The span, in seconds."""
    envs: Names | None = None
    """The environments in which it holds; by default, all."""
    optional: bool = False
    """There may be no tool of this kind."""


class LimitsRule(Part):
    """What one run may do."""

    max_calls: Count | None = None
    """The most tool calls."""


class MemoryRule(Part):
    """How long memories are kept, and whether a model may save one."""

    retention_days: Span | None = None
    """After how many days a memory is deleted."""
    save: Literal["allow", "confirm", "deny"] = "allow"
    """Whether a model may save a memory, must ask first, or may not."""


class SandboxRule(Part):
    """What a sandbox must be for its tool to be allowed."""

    require_isolated: bool = False
    """Whether it must be isolated from the host."""
    deny_network: bool = False
    """Whether it must have no network."""


class PolicySpec(Part):
    """An Agent Adapter policy."""

    version: Annotated[Literal[1], BeforeValidator(_version)] = 1
    """The version of the file's format."""
    default: Default | dict[str, Default] = "allow"
    """For a tool that no rule allows or denies; or that by environment, with `*` for the rest."""
    environments: Names | None = None
    """Every environment's name; any other is then refused."""
    team_key: Text = "team"
    """Where a caller's team is, in `ctx.extras` or else in the principal's claims."""
    rules: list[ToolRule] = Field(default_factory=list)
    """Who may call which tool, and what needs approval."""
    guards: list[GuardRule] = Field(default_factory=list)
    """What is inspected in arguments, results and model calls."""
    budgets: list[BudgetRule] = Field(default_factory=list)
    """Caps on spend."""
    rate_limits: list[RateRule] = Field(default_factory=list)
    """Caps on how fast calls start."""
    limits: LimitsRule | None = None
    """What one run may do."""
    memory: MemoryRule | None = None
    """The rules for memories."""
    sandbox: SandboxRule | None = None
    """The rules for sandboxes."""
    relax: Annotated[
        list[Literal["limits.max_calls", "memory.retention_days"]], BeforeValidator(_listed)
    ] = Field(default_factory=list)
    """The settings that may be looser than the code's; the host must pass `allow_relax=True`."""
    groups_key: Text = "groups"
    """Where a caller's groups are, in `ctx.extras` or else in the principal's claims."""
    facts: dict[Text, Text] = Field(default_factory=dict)
    """A fact's name in conditions -> the read tool that gives it."""
    fact_timeout_s: Span = 5.0
    """How long a fact may take before its condition is undecided."""
    mode: Mode = "enforce"
    """In `shadow`, what the file would stop is recorded, and nothing is stopped."""


def policy_schema() -> dict[str, Any]:
    """The JSON Schema of a policy file, for editors."""
    schema = PolicySpec.model_json_schema()
    for model in (PolicySpec, *(globals()[name] for name in schema["$defs"])):
        fields = schema["$defs"].get(model.__name__, schema)["properties"]
        for name, text in _field_docstrings(model).items():
            fields[name] = dict(sorted({**fields[name], "description": text}.items()))
    schema["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_or_single(schema)}


def _field_docstrings(model: type[Part]) -> dict[str, str]:
    """Read here, since `use_attribute_docstrings` would parse this file on every import."""
    own = (base for base in reversed(model.__mro__) if issubclass(base, Part))
    bodies = (ast.parse(inspect.getsource(base)).body[0].body for base in own)  # type: ignore[attr-defined]
    return {
        ast.unparse(field.target): ast.literal_eval(after.value)
        for body in bodies
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _or_single(node: Any) -> Any:
    """`node`, in which a list of names may also be one name."""
    if isinstance(node, list):
        return [_or_single(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _or_single(value) for key, value in node.items()}
    if node.get("type") == "array" and node["items"].get("type") == "string":
        notes = {key: node.pop(key) for key in ("title", "description") if key in node}
        return {**notes, "anyOf": [node, node["items"]]}
    return node
