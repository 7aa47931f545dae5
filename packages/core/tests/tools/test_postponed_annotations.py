from __future__ import annotations

from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Annotated,
    Generic,
    Literal,
    NotRequired,
    Required,
    TypedDict,
    TypeVar,
)

import pytest
from pydantic import BaseModel, Field

import agent_adapter as aa
from agent_adapter.errors import ToolDefinitionError

if TYPE_CHECKING:
    from sqlite3 import Connection

    from agent_adapter import ToolContext

T = TypeVar("T")


class Query(TypedDict):
    text: str
    tag: NotRequired[Annotated[str, Field(description="A label.")]]


class Section(TypedDict, total=False):
    title: Required[str]
    parts: list[Section]


class Page(TypedDict, Generic[T]):
    items: list[T]


@dataclass
class Span:
    unit: Literal["s", "m"]
    length: int = 1


def test_hints_resolve_in_the_module_of_the_function(call, refusal):
    def pick(mode: Literal["a", "b"], span: Span):
        return mode, span

    assert call(pick, {"mode": "a", "span": {"unit": "s"}}) == ("a", Span("s"))
    assert refusal(pick, {"mode": "a", "span": {}}).errors[0]["field"] == "span.unit"


def test_a_context_imported_only_for_type_checkers_is_still_injected(call):
    def who(q: str, ctx: ToolContext | None = None):
        """Who."""
        return ctx.user_id

    assert list(aa.build_spec(who).parameters["properties"]) == ["q"]
    assert call(who, {"q": ""}, aa.ToolContext(user_id="ada")) == "ada"


def test_types_of_the_enclosing_function_resolve(call):
    class Box(BaseModel):
        w: int

    @dataclass
    class Crate:
        box: Box

    def pack(crate: Crate, spare: list[Box]):
        return crate, spare

    given = {"crate": {"box": {"w": 1}}, "spare": [{"w": 2}]}
    assert call(pack, given) == (Crate(Box(w=1)), [Box(w=2)])


def test_types_of_the_class_of_a_method_resolve(call):
    class Shop:
        class Item(BaseModel):
            sku: str

        def add(self, item: Item):
            return item.sku

    assert call(Shop().add, {"item": {"sku": "a"}}) == "a"


def test_a_type_that_cannot_be_resolved_fails_at_registration():
    def count(table: str, db: Connection) -> Connection:
        """Count."""

    with pytest.raises(ToolDefinitionError, match=r"'db'.*'Connection'"):
        aa.build_spec(count)
    assert aa.build_spec(count, fixed={"db": object()}).returns is None


def test_a_standard_typed_dict_keeps_its_required_keys(call):
    def find(queries: list[Query] | None):
        """Find."""
        return queries

    query = aa.build_spec(find).parameters["$defs"]["Query"]
    assert query["required"] == ["text"]
    assert query["properties"]["tag"]["description"] == "A label."
    assert call(find, {"queries": [{"text": "a", "tag": None}]}) == [{"text": "a"}]


def test_typed_dicts_can_be_recursive_and_generic(call, refusal):
    def write(section: Section, page: Page[int]):
        return section, page

    section = {"title": "a", "parts": [{"title": "b"}]}
    assert call(write, {"section": section, "page": {"items": ["1"]}}) == (section, {"items": [1]})
    error = refusal(write, {"section": {"title": "a", "parts": [{}]}, "page": {"items": ["x"]}})
    assert [e["field"] for e in error.errors] == ["section.parts.0.title", "page.items.0"]
