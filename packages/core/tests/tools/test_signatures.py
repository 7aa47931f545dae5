import copy
import dataclasses
import functools
import math
import socket
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Optional

import pytest
from pydantic import BaseModel, Field, SecretStr

import agent_adapter as aa
from agent_adapter.errors import SchemaNotPortable, ToolDefinitionError


def search(query: str, api_key: str, limit: int = 20) -> list[str]:
    """Search the orders."""
    return [query, api_key, limit]


async def fetch(key: str, db: int = 0) -> str:
    """Fetch a key."""
    return f"{key}@{db}"


def properties(func, **options):
    return aa.build_spec(func, **{"description": "A tool.", **options}).parameters["properties"]


def test_a_function_gives_its_name_description_and_schema():
    spec = aa.build_spec(search, fixed={"api_key": "k"}, prompt_hint="Use sparingly.")
    assert spec.tool_def() == aa.ToolDef(
        name="search",
        description="Search the orders.",
        parameters={
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "limit": {"type": "integer", "default": 20},
            },
            "required": ["query"],
            "additionalProperties": False,
        },
    )
    assert spec.returns == list[str]


@pytest.mark.parametrize(
    "annotation",
    [aa.ToolContext, "aa.ToolContext", Optional[aa.ToolContext], Annotated[aa.ToolContext, "x"]],  # noqa: UP045
)
def test_the_context_is_injected_and_kept_from_the_model(call, refusal, annotation):
    def who(c, /, q: str):
        return c.user_id

    who.__annotations__["c"] = annotation
    assert list(properties(who)) == ["q"]
    assert call(who, {"q": ""}, aa.ToolContext(user_id="ada")) == "ada"
    assert refusal(who, {"q": "", "c": {}}).errors[0]["field"] == "c"


def test_variadics_are_left_out(call):
    def count(n: int, *rest, **options):
        return n, rest, options

    assert list(properties(count)) == ["n"]
    assert call(count, {"n": 1}, fixed={"mode": "a"}) == (1, (), {"mode": "a"})


def test_positional_only_parameters_are_passed_by_position(call):
    def span(a: int, b: int = 2, c: int = 3, /, *, d: int = 4):
        return a, b, c, d

    assert list(properties(span)) == ["a", "b", "c", "d"]
    assert call(span, {"z": 9}, fixed={"a": 1}, hide="b", rename={"c": "z"}) == (1, 2, 9, 4)


class Fetcher:
    async def __call__(self, key: str) -> str:
        """Fetch a key."""
        return f"{key}@0"


@pytest.mark.parametrize(
    ("func", "name", "is_async"),
    [
        (fetch, "fetch", True),
        (functools.wraps(fetch)(lambda **k: fetch(**k)), "fetch", False),
        (functools.partial(fetch, db=0), "fetch", True),
        (Fetcher(), "fetcher", True),
    ],
)
def test_async_work_runs_behind_any_wrapper(call, func, name, is_async):
    spec = aa.build_spec(func)
    assert (spec.name, spec.description, spec.returns) == (name, "Fetch a key.", str)
    assert spec.is_async is is_async
    assert call(spec, {"key": "a"}) == "a@0"


def test_what_a_partial_binds_is_hidden_and_cannot_be_overridden(refusal):
    spec = aa.build_spec(functools.partial(search, api_key="sk-1"))
    assert "sk-1" not in repr(spec) + str(spec.parameters)
    assert refusal(spec, {"query": "", "api_key": "x"}).errors[0]["field"] == "api_key"


def test_an_unbound_method_is_refused_with_a_pointer_to_wrap(call):
    class Cart:
        def total(self, sku: str):
            """The total."""
            return sku

    with pytest.raises(ToolDefinitionError, match=r"wrap\(instance\.total\)"):
        aa.build_spec(Cart.total)
    assert call(Cart().total, {"sku": "a"}) == "a"


@pytest.mark.parametrize("kind", [int, list[int]])
@pytest.mark.parametrize(
    "name",
    [
        "schema",
        "json",
        "model_config",
        "model_dump",
        "model_id",
        "_x",
        "__x",
        "copy",
        "Config",
        "self",
        "cls",
        "config",
        "title",
        "type",
        "properties",
        "required",
        "func",
        "name",
    ],
)
def test_any_parameter_name_arrives(call, name, kind):
    scope = {"kind": kind}
    exec(f"def f({name}: kind, arg_{name}: int = 0): return {name}, arg_{name}", scope)
    spec = aa.build_spec(scope["f"], description="A tool.")
    value = 1 if kind is int else [1]
    assert list(spec.parameters["properties"]) == [name, f"arg_{name}"]
    assert spec.parameters["required"] == [name]
    assert call(spec, {name: value, f"arg_{name}": 2}) == (value, 2)


def test_descriptions_come_from_field_then_annotated_then_the_docstring(refusal):
    def f(
        a: Annotated[int, Field(description="Field.")],
        b: Annotated[int, "Note."],
        c: Annotated[int, Field(ge=1)],
        d: int = Field(5, description="Default.", le=9),
    ):
        """Do.

        Args:
            a: Doc.
            b: Doc.
            c: Doc.
            d: Doc.
        """

    texts = [schema["description"] for schema in properties(f).values()]
    assert texts == ["Field.", "Note.", "Doc.", "Default."]
    assert aa.build_spec(f).bind({"a": 1, "b": 1, "c": 1}).json["d"] == 5
    assert [e["field"] for e in refusal(f, {"a": 1, "b": 1, "c": 0, "d": 10}).errors] == ["c", "d"]


def test_aliases_and_renames_are_the_only_names_that_a_model_can_use(call, refusal):
    def trip(from_: Annotated[str, Field(alias="from")], a: str, b: str):
        return from_, a, b

    swap = {"a": "b", "b": "a"}
    assert call(trip, {"from": "x", "a": "1", "b": "2"}, rename=swap) == ("x", "2", "1")
    assert "did you mean 'from'" in str(refusal(trip, {"from_": "x", "a": "", "b": ""}))


def test_fixed_values_stay_out_of_the_schema_the_json_and_the_repr(call):
    spec = aa.build_spec(search, fixed={"api_key": "sk-1"}, hide="limit", tags="orders")
    assert "sk-1" not in f"{spec!r} {spec.parameters} {spec.bind({'query': 'q'}).json}"
    assert repr(spec).endswith("tags=frozenset({'orders'}))")
    assert call(spec, {"query": "q"}) == ["q", "sk-1", 20]


def test_defaults_that_are_secret_or_not_json_are_not_shown(call):
    sentinel, secret = object(), SecretStr("sk-1")

    def f(key: SecretStr = secret, most: float = math.inf, since: str = sentinel):
        return key, most, since

    spec = aa.build_spec(f, description="A tool.")
    assert not any("default" in schema for schema in spec.parameters["properties"].values())
    assert spec.bind({}).json == {}
    assert call(spec, {}) == (secret, math.inf, sentinel)


def test_returns_describes_the_value_after_result(call):
    def size(rows: list[str]) -> int:
        return len(rows)

    def later() -> Awaitable[bytes]:
        """Later."""

    spec = aa.build_spec(search, result=size)
    assert spec.returns is int
    assert call(spec, {"query": "", "api_key": ""}) == 3
    assert aa.build_spec(search, result=lambda rows: rows).returns is None
    assert aa.build_spec(later).returns is bytes


class Lookup(BaseModel):
    query: str = Field(alias="q")
    limit: int = 5


def test_args_model_replaces_the_signature(call, refusal):
    assert call(lambda **k: k, {"q": "a"}, args_model=Lookup) == {"query": "a", "limit": 5}
    assert call(search, {"q": "a"}, args_model=Lookup, fixed={"api_key": "k"}) == ["a", "k", 5]
    assert "'limit'" in str(refusal(lambda **k: k, {"q": "", "limt": 1}, args_model=Lookup))
    with pytest.raises(ToolDefinitionError, match="'api_key' gets no value"):
        aa.build_spec(search, args_model=Lookup)


def test_an_open_args_model_cannot_set_what_the_host_supplies(call, refusal):
    class Open(BaseModel, extra="allow"):
        query: str = Field(alias="q")

    options = {"args_model": Open, "portable": False, "fixed": {"key": "k"}, "hide": "admin"}

    def f(admin=False, **rest):
        return admin, rest

    assert call(f, {"q": "a", "z": 1}, **options) == (False, {"query": "a", "z": 1, "key": "k"})
    for name in ("key", "query", "admin"):
        assert refusal(f, {"q": "a", name: "x"}, **options).errors[0]["field"] == name


def test_every_fault_of_a_definition_comes_in_one_error():
    def bad(a: "Nowhere", b: socket.socket, c: Callable[[], int], d: int):  # noqa: F821
        yield a

    with pytest.raises(ToolDefinitionError) as caught:
        aa.build_spec(bad, name="a.b", timout=1, retries=-1, hide="d", fixed={"dd": 1})
    expected = [
        "pass a name=",
        "tool 'a.b' needs a description or a docstring",
        "generator",
        "did you mean 'timeout'?",
        "retries must be",
        "fixed names 'dd'",
        "hidden parameter 'd'",
        "'a': cannot resolve its type 'Nowhere'",
        "'b': a model cannot supply socket.socket",
        "'c': a model cannot supply",
    ]
    for words, problem in zip(expected, caught.value.problems, strict=True):
        assert words in problem


async def stream():
    """Stream."""
    yield 1


@pytest.mark.parametrize(
    ("func", "options", "words"),
    [
        (stream, {}, "generator"),
        (functools.partial(stream), {}, "generator"),
        (lambda: 1, {"description": "One."}, "pass a name="),
        ("search", {}, "a name goes in name="),
        (search, {"name": "x" * 65}, "1 to 64"),
        (search, {"name": "9lives"}, "1 to 64"),
        (search, {"rename": {"query": "limit"}}, "two parameters would be called 'limit'"),
        (search, {"rename": {"q": "query"}}, "rename names 'q'"),
        (search, {"rename": {"query": 1}}, "rename must"),
        (search, {"fixed": ["api_key"]}, "fixed must be a mapping"),
        (search, {"args_model": dict}, "pydantic model class"),
    ],
)
def test_a_bad_definition_says_how_to_fix_it(func, options, words):
    with pytest.raises(ToolDefinitionError, match=words):
        aa.build_spec(func, **options)


@pytest.mark.parametrize(
    "option",
    [
        {"timeout": 0},
        {"timeout": math.nan},
        {"retries": True},
        {"cache_ttl": "60"},
        {"cache_scope": "user"},
        {"effects": "delete"},
        {"confirm": "yes"},
        {"confirm": None},
        {"confirm": lambda call: True},
        {"tags": [1]},
        {"once_per_run": 1},
        {"max_argument_depth": 1000},
    ],
)
def test_policy_is_checked_however_a_spec_is_made(option):
    with pytest.raises(ToolDefinitionError, match=f"{next(iter(option))} must be"):
        dataclasses.replace(aa.build_spec(search), **option)


def test_a_spec_works_when_built_directly_replaced_or_copied(call):
    spec = aa.ToolSpec("find", "Find.", Lookup, search, fixed={"api_key": "k"})
    assert call(spec, {"q": "a"}) == ["a", "k", 5]
    assert spec.tool_def().description == "Find."
    other = dataclasses.replace(spec, description="Seek.", fixed={"api_key": "j"})
    assert other.tool_def().description == "Seek."
    assert call(other, {"q": "a"}) == ["a", "j", 5]
    assert call(copy.deepcopy(spec), {"q": "a", "limit": "1"}) == ["a", "k", 1]
    assert {spec, dataclasses.replace(spec)} == {spec}


def test_a_schema_that_is_not_portable_needs_consent(call):
    def tally(counts: dict[str, int], note: Any, größe: int):
        """Tally."""
        return counts

    with pytest.raises(SchemaNotPortable, match="portable=False") as caught:
        aa.build_spec(tally)
    assert "$.counts: open map (dict) is not portable" in str(caught.value)
    assert {p.split(":")[0] for p in caught.value.problems} == {"$.counts", "$.note", "$.größe"}
    spec = aa.build_spec(tally, portable=False)
    assert not spec.tool_def().strict
    assert call(spec, {"counts": {"a": "1"}, "note": 1, "größe": 1}) == {"a": 1}


def test_a_scalar_has_the_same_schema_whatever_stands_beside_it():
    def scalars(a: Annotated[int, "A."], json: str = "é", c: float = 1, d: bool = True): ...

    def mixed(
        a: Annotated[int, "A."], json: str = "é", c: float = 1, d: bool = True, e: bytes = b""
    ): ...

    expected = aa.build_spec(mixed, description="A tool.").parameters
    del expected["properties"]["e"]
    assert repr(aa.build_spec(scalars, description="A tool.").parameters) == repr(expected)
