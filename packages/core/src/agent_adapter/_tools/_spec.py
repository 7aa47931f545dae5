"""A tool: its function, its arguments and the policy for running it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from agent_adapter._context import ToolContext
from agent_adapter._redaction import DEFAULT_REDACT, is_secret, redact, secret_properties
from agent_adapter.errors import ToolDefinitionError
from agent_adapter.runtime._threads import is_async_callable

from ._arguments import BoundArguments
from ._callables import parameters_of
from ._injected import Injected
from ._inner import InnerCalls
from ._json import MAX_BYTES, MAX_DEPTH
from ._options import as_approvers, function_problems, identity_problems, option_problems
from ._plain import PlainArguments
from ._scalars import Scalars

if TYPE_CHECKING:
    from pydantic import BaseModel

    from agent_adapter._approvers import Approvers
    from agent_adapter._calls import ToolCall
    from agent_adapter._messages import ToolDef

    from ._binding import Binder

Effects = Literal["read", "write", "destructive"]
CacheScope = Literal["run", "thread", "global"]
ConfirmRule = bool | Callable[["ToolCall", ToolContext], bool | Awaitable[bool]]
UNTRUSTED = "untrusted"
"""The tag of a tool whose results an outsider can write."""


@dataclass(frozen=True, repr=False)
class ToolSpec:
    """A tool. `build_spec` and `spec_from_schema` make one; `dataclasses.replace` varies it."""

    name: str
    """What a model calls it by."""
    description: str
    """What a model reads to choose it."""
    args_model: type[BaseModel]
    """Validates the arguments, unless there is an `input_schema`; its fields are the keywords."""
    func: Callable[..., Any]
    """The function that runs."""
    context_param: str | None = None
    """The parameter that gets the `ToolContext`."""
    fixed: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Keywords that the host supplies and a model never sees."""
    llm_to_python: Mapping[str, str] = field(default_factory=dict)
    """The function's parameter for an argument that a model knows by another name."""
    result: Callable[[Any], Any] | None = None
    """Turns the function's value into the tool's."""
    returns: Any = None
    """The annotation of the tool's value, if it has one."""
    kind: str = "tool"
    """What sort of tool it is. Policies and `RunLimits.per_kind` select tools by it."""
    tags: frozenset[str] = frozenset()
    """Labels for policies and `Registry.subset`."""
    parallel_safe: bool = False
    """Whether a tool loop may run it at the same time as other such calls."""
    once_per_run: bool = False
    """Whether a second call in the same run is refused."""
    confirm: ConfirmRule = False
    """Whether a call needs approval, or a function of the call and its context that says so."""
    timeout: float | None = None
    """How many seconds one attempt may take."""
    retries: int = 0
    """The most retries of a failed call. Some failures, as of a write, are not retried."""
    cache_ttl: float | None = None
    """For how many seconds the executor's cache keeps a result."""
    prompt_hint: str | None = None
    """Advice on using the tool, for the system prompt."""
    portable: bool = True
    """Whether the schema passes the portability check; if not, it is sent non-strict."""
    cache_scope: CacheScope = "run"
    """Who shares a cached result: one run, one thread, or every caller."""
    targets: frozenset[str] | None = None
    """The integrations that may export the tool; None is all of them."""
    input_schema: Mapping[str, Any] | None = None
    """The JSON Schema that an imported tool's arguments are checked against."""
    output_schema: Mapping[str, Any] | None = None
    """The JSON Schema of its value, for the protocols that publish one."""
    effects: Effects | None = None
    """Whether it reads, writes or destroys. A call that writes is never repeated silently."""
    idempotent: bool | None = None
    """Whether running a call twice does no more than running it once."""
    _: KW_ONLY
    requires: frozenset[str] = frozenset()
    """Permissions that must all be among the `scopes` of the caller's principal."""
    original_name: str | None = None
    """The name that an imported tool had before it was made safe."""
    max_argument_bytes: int = MAX_BYTES
    """The largest arguments that a call may have, as JSON."""
    max_argument_depth: int = MAX_DEPTH
    """How deeply a call's arguments may be nested."""
    inner: InnerCalls | None = None
    """For a tool that only leads to other calls, as an agent or a tool search does."""
    approvers: Approvers | Mapping[str, Any] | None = None
    """Who must approve its calls. Without a `confirm` rule, that is all of its calls."""
    asks: bool = False
    """It calls `ctx.ask`, and has no effect before that but through other tools."""

    _scalars: ClassVar[Scalars | None] = None

    def __post_init__(self) -> None:
        problems = [
            *identity_problems(self.name, self.description),
            *function_problems(self.func),
            *option_problems(vars(self)),
        ]
        own = vars(self)
        if isinstance(own["args_model"], Scalars):
            own["_scalars"] = own.pop("args_model")
        elif not _is_model(self.args_model):
            problems.append("args_model must be a pydantic model class")
        if problems:
            raise ToolDefinitionError(f"cannot define tool {self.name!r}", problems=problems)
        own.update(fixed=dict(self.fixed), llm_to_python=dict(self.llm_to_python))
        for name in ("tags", "targets", "requires"):
            if own[name] is not None:
                own[name] = frozenset([own[name]] if isinstance(own[name], str) else own[name])
        if self.approvers is not None:
            own.update(approvers=as_approvers(self.approvers), confirm=self.confirm or True)
        if self.input_schema is not None:
            from ._input_schema import checked_input_schema

            own["input_schema"] = checked_input_schema(self.name, self.input_schema)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        # No callables: the repr of a partial or a bound method can hold a secret too.
        shown = (
            f"{option.name}={'<rule>' if callable(value) else repr(value)}"
            for option in fields(self)
            if option.name not in _NOT_IN_REPR
            and (value := getattr(self, option.name)) != option.default
        )
        return f"ToolSpec({', '.join(shown)})"

    @cached_property
    def is_async(self) -> bool:
        """Whether `invoke` only creates a coroutine, and so cannot block."""
        return is_async_callable(self.func)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The provider-neutral JSON Schema of the arguments; shared, so copy it to change it."""
        if self.input_schema is not None:
            from ._input_schema import visible_schema

            return visible_schema(self.input_schema, {*self.fixed, self.context_param})
        if self._scalars is not None:
            return self._scalars.schema()
        from ._model_schema import model_schema

        return model_schema(self.args_model)

    def tool_def(self) -> ToolDef:
        """The tool as a model port receives it."""
        return self._tool_def

    def bind(self, arguments: Mapping[str, Any] | str | None) -> BoundArguments:
        """Decode, repair and validate a call's arguments.

        Args:
            arguments: A mapping, JSON text, or None for no arguments.

        Raises:
            ToolArgsInvalid: They do not fit the tool's parameters.
        """
        plain = self._plain
        if plain is not None:
            given = arguments if type(arguments) is dict else plain.read(arguments)
            values = None if given is None else plain.complete(given)
            if values is not None:
                names = self._renamed
                keywords = {names[k]: v for k, v in values.items()} if names else values.copy()
                return BoundArguments(values, keywords)
        return self._binder.bind(arguments)

    def invoke(self, bound: BoundArguments, ctx: ToolContext) -> Any:
        """Call the function and return what it returns, awaitable or not, without `result`.

        Args:
            bound: What `bind` gave.
            ctx: For a function that takes a `ToolContext`.
        """
        keywords = bound.keywords()
        if self._only_keywords:
            return self.func(**keywords)
        given = {k: v.value_in(ctx) if type(v) is Injected else v for k, v in self.fixed.items()}
        keywords = {**keywords, **given}
        if self.context_param is not None:
            keywords[self.context_param] = ctx
        leading = [keywords.pop(name, default) for name, default in self._positional]
        return self.func(*leading, **keywords)

    def shown(self, arguments: dict[str, Any], patterns: Iterable[str] = DEFAULT_REDACT) -> Any:
        """Return a call's arguments with the secret ones masked, for a log or an event.

        Args:
            arguments: The call's arguments, as JSON data.
            patterns: A key is secret if it contains one of these, or if its type is a secret's.
        """
        shown = redact(arguments, patterns)
        names = self._secrets if self.inner is None else self.secret_names(arguments)
        return redact(shown, match=names.__contains__) if names else shown

    def secret_names(self, arguments: Mapping[str, Any]) -> frozenset[str]:
        """The keys to mask in `arguments`, for their type or for the tool that they go on to.

        Args:
            arguments: The call's arguments, as JSON data.
        """
        if self.inner is None:
            return self._secrets
        if self.inner.secrets is not None:
            return self._secrets.union(self.inner.secrets(arguments))
        # A script or a task is free text, in which a secret could stand anywhere.
        return self._secrets.union(arguments if self._leads_to_a_secret else ())

    @property
    def _leads_to_a_secret(self) -> bool:
        """Whether it has a secret parameter, or leads to a tool that has."""
        tools, seen = [self], {id(self)}
        for tool in tools:
            inner = [t for t in (tool.inner and tool.inner.tools) or () if id(t) not in seen]
            tools += inner
            seen.update(map(id, inner))
        return any(tool.has_secret_parameter for tool in tools)

    @cached_property
    def has_secret_parameter(self) -> bool:
        """Whether a parameter, at any depth, is a secret by its type or its name."""
        return any(secret_properties(self.parameters, by_name=True))

    @cached_property
    def is_flat_and_public(self) -> bool:
        """Whether valid arguments are scalars of which none is secret, so none needs masking."""
        plain = self._plain
        return plain is not None and self.inner is None and not any(map(is_secret, plain.names))

    @cached_property
    def writes(self) -> bool:
        """Whether its `effects` change something."""
        return self.effects in ("write", "destructive")

    @property
    def may_start_over(self) -> bool:
        """Whether its function can run again from the top after it has waited."""
        return bool(self.asks or self.idempotent or self.effects == "read")

    @cached_property
    def _secrets(self) -> frozenset[str]:
        return frozenset() if self._plain else frozenset(secret_properties(self.parameters))

    @cached_property
    def _tool_def(self) -> ToolDef:
        from agent_adapter._messages import ToolDef

        return ToolDef(
            name=self.name,
            description=self.description,
            parameters=self.parameters,
            strict=self.portable,
            runs_found_by=self.inner.found_by if self.inner else "",
        )

    @cached_property
    def _plain(self) -> PlainArguments | None:
        if self._scalars is not None:
            return self._scalars.plain_arguments(self.max_argument_bytes)
        if self.input_schema is not None:
            return None
        from ._plain_models import plain_arguments

        return plain_arguments(self.args_model, self.max_argument_bytes)

    @cached_property
    def _renamed(self) -> dict[str, str] | None:
        if self._scalars is not None:
            return None
        from ._fields import python_names, visible_name

        declared = self.args_model.model_fields
        keywords = python_names(self.args_model, self.llm_to_python)
        names = {visible_name(name, declared[name]): keywords[name] for name in declared}
        return names if any(visible != python for visible, python in names.items()) else None

    @cached_property
    def _binder(self) -> Binder:
        if self.input_schema is not None:
            from ._binding import SchemaBinder

            return SchemaBinder(self)
        from ._model_binding import ModelBinder

        return ModelBinder(self)

    @cached_property
    def _only_keywords(self) -> bool:
        return not (self.fixed or self.context_param or self._positional)

    @cached_property
    def _positional(self) -> list[tuple[str, Any]]:
        parameters = parameters_of(self.func).values()
        return [(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]


class _ScalarsModel:
    def __get__(self, spec: ToolSpec | None, owner: type) -> Any:
        return self if spec is None else vars(spec)["_scalars"].model


def _is_model(value: object) -> bool:
    from pydantic import BaseModel

    return isinstance(value, type) and issubclass(value, BaseModel)


# Reached only by a tool of scalars, which has no value of its own for this field.
ToolSpec.args_model = _ScalarsModel()  # type: ignore[assignment]
_NOT_IN_REPR = frozenset(
    {"args_model", "func", "fixed", "llm_to_python", "result", "returns"}
    | {"input_schema", "output_schema", "inner"}
)
