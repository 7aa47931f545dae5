import enum
import json
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, HttpUrl

import agent_adapter as aa
from agent_adapter.errors import SchemaNotPortable
from agent_adapter.schema import (
    anthropic_schema,
    gemini_schema,
    inline_refs,
    openai_schema,
    portability_problems,
)

TEXT, NULL = {"type": "string"}, {"type": "null"}


class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Point(BaseModel):
    x: int


class Line(BaseModel):
    a: Point
    b: Point = Field(description="The end.")


class Folder(BaseModel):
    name: str
    folders: list["Folder"]


def having(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def schema_of(func, **options):
    return aa.build_spec(func, description="A tool.", **options).parameters


def test_each_dialect_says_optional_and_bounded_in_its_own_way(render):
    def find(title: str, limit: Annotated[int, Field(ge=1, description="How many.")] = 20): ...

    openai, anthropic, gemini = render(schema_of(find))
    assert (openai.strict, anthropic.strict, gemini.strict) == (True, True, False)
    assert openai.schema["required"] == ["title", "limit"]
    assert openai.schema["properties"]["limit"] == {
        "anyOf": [{"type": "integer", "minimum": 1}, NULL],
        "description": "How many. (default: 20)",
    }
    assert anthropic.schema["required"] == gemini.schema["required"] == ["title"]
    assert anthropic.schema["properties"]["limit"] == {
        "type": "integer",
        "default": 20,
        "description": "How many. (minimum: 1)",
    }


def test_everyday_types_are_strict(render):
    def f(
        line: Line,
        gear: Annotated[Gear, "The gear."],
        at: tuple[float, str],
        price: Decimal,
        url: HttpUrl,
        tags: Annotated[set[str], Field(min_length=2)],
        mode: Literal["a", 1, None],
        start: Point | None = None,
    ): ...

    openai, anthropic, gemini = render(schema_of(f))
    assert openai.strict
    assert anthropic.strict
    gear = {"type": "integer", "enum": [1, 2], "description": "The gear."}
    assert gemini.schema["properties"]["gear"] == gear


def test_an_open_map_is_sent_open_and_not_strict(render):
    def label(labels: dict[str, str]): ...

    for wire in render(schema_of(label, portable=False)):
        assert not wire.strict
        assert Draft202012Validator(wire.schema).is_valid({"labels": {"a": "b"}})


def test_strict_can_be_declined():
    for dialect in (openai_schema, anthropic_schema):
        wire = dialect(having(a={**TEXT, "minLength": 1}), strict=False)
        assert (wire.schema, wire.strict) == (having(a={**TEXT, "minLength": 1}), False)


def test_openai_is_not_made_to_send_a_null_that_may_mean_clear_it(render):
    schema = {"type": "object", "properties": {"assignee": {"type": ["string", "null"]}}}
    openai, anthropic, _ = render(schema)
    assert (openai.strict, anthropic.strict) == (False, True)


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_root_union_is_flattened(render, keyword):
    branches = [having(kind={"const": "a"}, id=TEXT), having(kind={"const": "b"}, slug=TEXT)]
    for wire in render({keyword: branches}):
        assert list(wire.schema["properties"]) == ["kind", "id", "slug"]
        assert wire.schema["required"] == ["kind"]
        assert wire.schema["description"] == "Give id, or slug."
        assert Draft202012Validator(wire.schema).is_valid({"kind": "b", "slug": "s"})


def test_all_of_is_merged_and_stays_strict(render):
    schema = {"allOf": [{"$ref": "#/definitions/a"}, having(b=TEXT)]}
    openai, anthropic, _ = render(schema | {"definitions": {"a": having(a=TEXT)}})
    merged = having(a=TEXT, b=TEXT) | {"additionalProperties": False}
    assert openai.schema == anthropic.schema == merged


def test_any_local_pointer_is_followed(render):
    schema = having(
        **{"a/b": having(x=TEXT) | {"type": ["object", "null"]}},
        more={"type": "array", "items": {"$ref": "#/properties/a~1b"}},
    )
    for wire in render(schema):
        validator = Draft202012Validator(wire.schema)
        assert validator.is_valid({"a/b": None, "more": [{"x": ""}, None]})
        assert not validator.is_valid({"a/b": None, "more": [{"x": 1}]})


def test_old_drafts_are_brought_up_to_date(render):
    pair = {"type": "array", "items": [TEXT, TEXT], "additionalItems": False}
    positive = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
    schema = having(pair=pair, n=positive) | {"$schema": "http://json-schema.org/draft-04/schema#"}
    render(schema)
    assert anthropic_schema(schema, strict=False).schema == having(
        pair={"type": "array", "prefixItems": [TEXT, TEXT], "items": False},
        n={"type": "number", "exclusiveMinimum": 0},
    )


def test_recursion_is_kept_where_it_is_allowed(render):
    def walk(root: Folder): ...

    for schema in (schema_of(walk), Folder.model_json_schema()):
        openai, anthropic, gemini = render(schema)
        assert (openai.strict, anthropic.strict) == (True, False)
        assert gemini.schema["$defs"]["Folder"]["required"] == ["name"]


def deep(levels):
    return having(a=deep(levels - 1)) if levels else TEXT


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (deep(10), (True, True)),
        (deep(11), (False, True)),
        (having(a={"enum": list(range(1001))}), (False, True)),
        (having(a={"enum": [f"{n:060}" for n in range(251)]}), (False, True)),
        ({"properties": {f"p{n}": TEXT for n in range(24)}}, (True, True)),
        ({"properties": {f"p{n}": TEXT for n in range(25)}}, (True, False)),
        (having(**{f"p{n}": {"anyOf": [TEXT, NULL]} for n in range(17)}), (True, False)),
        (having(a={**TEXT, "not": {"const": ""}}), (False, False)),
        (having(a={"type": "array"}), (False, False)),
    ],
)
def test_what_strict_mode_cannot_hold_is_sent_without_it(render, schema, strict):
    assert tuple(wire.strict for wire in render(schema)[:2]) == strict


def test_a_root_that_is_not_an_object_is_a_clear_error():
    with pytest.raises(SchemaNotPortable, match="make it a property of an object"):
        openai_schema({"type": "array", "items": TEXT})


def test_inlining_tells_reuse_from_recursion():
    inlined = inline_refs(Line.model_json_schema())
    assert "$" not in json.dumps(inlined)
    assert inlined["properties"]["b"] == inlined["properties"]["a"] | {"description": "The end."}
    with pytest.raises(SchemaNotPortable, match="Folder -> Folder"):
        inline_refs(Folder.model_json_schema())


def test_references_that_multiply_are_never_written_out():
    twice = {
        f"d{n}": having(**{key: {"$ref": f"#/$defs/d{n + 1}"} for key in "ab"}) for n in range(40)
    }
    schema = having(a={"$ref": "#/$defs/d0"}) | {"$defs": twice | {"d40": TEXT}}
    for dialect in (openai_schema, anthropic_schema, gemini_schema):
        assert len(json.dumps(dialect(schema).schema)) < 10_000
    with pytest.raises(SchemaNotPortable, match="too large"):
        inline_refs(schema)


@pytest.mark.parametrize("convert", [openai_schema, anthropic_schema, gemini_schema, inline_refs])
def test_a_schema_that_contains_itself_is_a_clear_error(convert):
    schema = having()
    schema["properties"]["a"] = schema
    with pytest.raises(SchemaNotPortable, match="too large"):
        convert(schema)


@pytest.mark.parametrize(
    ("schema", "start"),
    [
        (having(a={"type": "array", "items": having(b={"type": "object"})}), "$.a[].b: open map"),
        (having(a={"anyOf": [{}, NULL]}), "$.a: a value of any type"),
        (having(a={"type": "array"}), "$.a[]: a value of any type"),
        (having(**{"page-size": TEXT}), "$.page-size: this name"),
        (having(a=TEXT) | {"anyOf": [{"required": ["a"]}]}, "$: a union"),
        (having(a={"$ref": "elsewhere.json"}), "$.a: $ref"),
        (deep(11), "$" + ".a" * 10 + ": nesting"),
        (TEXT, "$: a root"),
    ],
)
def test_a_portability_problem_names_its_place(schema, start):
    (problem,) = portability_problems(schema)
    assert problem.startswith(start)
