"""What a policy file may say."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from ._conditions import Condition
from ._fields import Names, Part, Selection, Span, Text, listed

VERSION = 1
Default = Literal["allow", "deny"]


class Section:
    """Has a field checked by a model of `_sections`, which is imported only once it is needed.

    Making those models takes longer than loading a file, and a hook loads one for every call.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def model(self) -> type[Part]:
        from . import _sections

        model: type[Part] = getattr(_sections, self._name)
        return model

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validated)

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        # Only inside another schema does a model go to `$defs`.
        return handler(core_schema.union_schema([self.model.__pydantic_core_schema__]))

    def _validated(self, value: Any) -> Part:
        return self.model.model_validate(value)


if TYPE_CHECKING:
    from ._sections import (
        Approvers,
        BudgetRule,
        GuardRule,
        LimitsRule,
        MemoryRule,
        RateRule,
        SandboxRule,
    )
else:
    Approvers = Annotated[Any, Section("Approvers")]
    BudgetRule = Annotated[Any, Section("BudgetRule")]
    GuardRule = Annotated[Any, Section("GuardRule")]
    LimitsRule = Annotated[Any, Section("LimitsRule")]
    MemoryRule = Annotated[Any, Section("MemoryRule")]
    RateRule = Annotated[Any, Section("RateRule")]
    SandboxRule = Annotated[Any, Section("SandboxRule")]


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


def _as_written(value: Any) -> Any:
    return value.text if isinstance(value, Condition) else value


def _condition(read: Callable[[Any], Any]) -> GetPydanticSchema:
    write = core_schema.plain_serializer_function_ser_schema(_as_written)
    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(read, serialization=write)
    )


Confirm = Annotated[
    Literal[True] | Condition | None,
    _condition(_confirm),
    WithJsonSchema({"anyOf": [{"const": True}, {"type": "string"}, {"type": "null"}]}),
]
When = Annotated[
    Condition | None,
    _condition(_when),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "null"}]}),
]
Mode = Literal["enforce", "shadow"]


class ToolRule(Selection, defer_build=False):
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
    # To read the signature of a bare `list`, pydantic would start the tokenizer, which is slow.
    rules: list[ToolRule] = Field(default_factory=list[Any])
    """Who may call which tool, and what needs approval."""
    guards: list[GuardRule] = Field(default_factory=list[Any])
    """What is inspected in arguments, results and model calls."""
    budgets: list[BudgetRule] = Field(default_factory=list[Any])
    """Caps on spend."""
    rate_limits: list[RateRule] = Field(default_factory=list[Any])
    """Caps on how fast calls start."""
    limits: LimitsRule | None = None
    """What one run may do."""
    memory: MemoryRule | None = None
    """The rules for memories."""
    sandbox: SandboxRule | None = None
    """The rules for sandboxes."""
    relax: Annotated[
        list[Literal["limits.max_calls", "memory.retention_days"]], BeforeValidator(listed)
    ] = Field(default_factory=list[Any])
    """The settings that may be looser than the code's; the host must pass `allow_relax=True`."""
    groups_key: Text = "groups"
    """Where a caller's groups are, in `ctx.extras` or else in the principal's claims."""
    facts: dict[Text, Text] = Field(default_factory=dict)
    """A fact's name in conditions -> the read tool that gives it."""
    fact_timeout_s: Span = 5.0
    """How long a fact may take before its condition is undecided."""
    mode: Mode = "enforce"
    """In `shadow`, what the file would stop is recorded, and nothing is stopped."""
