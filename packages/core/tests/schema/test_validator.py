import contextlib
import copy
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid, ToolDefinitionError
from agent_adapter.schema import SchemaValidator, inline_refs

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}

# Few names and small numbers, so that generated values often meet generated rules.
names = st.sampled_from("abc")
scalars = st.sampled_from([None, True, False, -1, 0, 1, 1.0, 2, 2.5, 6, "", "a", "ab", "1", "[1]"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)
types = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
counts = st.integers(0, 2)
name_lists = st.lists(names, unique=True, max_size=2)


def some_of(keywords):
    pairs = [st.tuples(st.just(keyword), strategy) for keyword, strategy in keywords.items()]
    return st.lists(st.one_of(pairs), min_size=1, max_size=3).map(dict)


PLAIN = {
    "type": types | st.lists(types, min_size=1, max_size=3, unique=True),
    "enum": st.lists(values, min_size=1, max_size=3),
    "const": values,
    "pattern": st.sampled_from(["^a", "b$", r"\d"]),
    "multipleOf": st.integers(1, 3),
    "uniqueItems": st.booleans(),
    "required": name_lists,
    "dependentRequired": st.dictionaries(names, name_lists, max_size=1),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], counts),
    **{m + what: counts for m in ("min", "max") for what in ("Length", "Items", "Properties")},
}


def schemas(leaves):
    def around(inner):
        several = st.lists(inner, min_size=1, max_size=3)
        single = ["items", "contains", "additionalProperties", "propertyNames", "not", "if", "then"]
        single += ["unevaluatedProperties", "unevaluatedItems"]
        return some_of(
            {
                "type": PLAIN["type"],
                "required": name_lists,
                "properties": st.dictionaries(names, inner, max_size=3),
                "patternProperties": st.dictionaries(st.just("[ab]"), inner),
                "dependentSchemas": st.dictionaries(names, inner, max_size=1),
                **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
                **dict.fromkeys([*single, "else"], inner),
            }
        )

    return st.recursive(
        leaves | st.booleans() | types.map(lambda t: {"type": t}), around, max_leaves=6
    )


def documents(leaves):
    return st.builds(
        lambda x, shared: {"type": "object", "properties": {"x": x}, "$defs": {"d": shared}},
        schemas(leaves | st.just({"$ref": "#/$defs/d"}) | st.just({"$ref": "#"})),
        schemas(leaves),
    )


LOOSE = st.just({"multipleOf": 0.1})
samples = st.lists(values, min_size=6, max_size=6)
EDGES = [None, True, 0, 1.0, 2.5, "", "ab", "1", [], [1, 1], {}, {"a": None}, {"a": 1, "b": "a"}]


@settings(max_examples=200)
@given(documents(some_of(PLAIN)), samples)
def test_the_validator_agrees_with_jsonschema(schema, sample):
    ours, theirs = SchemaValidator(schema), Draft202012Validator(schema)
    for value in sample + EDGES:
        assert (not ours.errors({"x": value})) == theirs.is_valid({"x": value}), value


@settings(max_examples=200)
@given(schemas(some_of(PLAIN)), st.sampled_from([False, WHOLE]), samples)
def test_what_no_other_keyword_has_looked_at_is_judged_as_jsonschema_does(part, rest, sample):
    closed = {"allOf": [part], "unevaluatedProperties": rest, "unevaluatedItems": rest}
    schema = {"properties": {"x": closed}}
    ours, theirs = SchemaValidator(schema), Draft202012Validator(schema)
    for value in sample + EDGES:
        assert (not ours.errors({"x": value})) == theirs.is_valid({"x": value}), value


@settings(max_examples=120)
@given(documents(some_of(PLAIN) | LOOSE), samples)
def test_a_tool_takes_what_jsonschema_accepts_and_passes_on_nothing_else(schema, sample):
    spec = aa.spec_from_schema("t", "A tool.", schema, lambda **k: k)
    for value in sample + EDGES:
        if Draft202012Validator(schema).is_valid({"x": value}):
            assert spec.invoke(spec.bind({"x": value}), None) == {"x": value}
        elif "0.1" not in str(schema):
            with contextlib.suppress(ToolArgsInvalid):
                assert Draft202012Validator(schema).is_valid(spec.bind({"x": value}).json)


@settings(max_examples=100)
@given(documents(some_of(PLAIN)), samples)
def test_any_schema_renders_and_a_loose_wire_accepts_what_it_accepts(render, schema, sample):
    loose = [wire.schema for wire in render(schema)[:2] if not wire.strict]
    if "'#'" not in str(schema):
        loose.append(inline_refs(schema))
    for value in sample + EDGES:
        if Draft202012Validator(schema).is_valid({"x": value}):
            assert all(Draft202012Validator(wire).is_valid({"x": value}) for wire in loose), value


@pytest.mark.parametrize(
    ("draft", "schema"),
    [
        (Draft4Validator, {"minimum": 0, "exclusiveMinimum": True}),
        (Draft4Validator, {"maximum": 0, "exclusiveMaximum": False}),
        (Draft7Validator, {"items": [WHOLE], "additionalItems": False}),
        (Draft7Validator, {"dependencies": {"a": ["b"], "b": {"required": ["c"]}}}),
        (Draft7Validator, {"$ref": "#/definitions/a", "type": "null", "definitions": {"a": TEXT}}),
        (Draft7Validator, {"unevaluatedProperties": False, "unevaluatedItems": False}),
        (Draft202012Validator, {"$ref": "#a", "$defs": {"b": {"$anchor": "a", **TEXT}}}),
        (Draft202012Validator, {"contains": WHOLE, "minContains": 0, "maxContains": 1}),
    ],
)
def test_other_drafts_and_rare_keywords_mean_what_they_should(draft, schema):
    schema = schema | {"$schema": draft.META_SCHEMA["$schema"]}
    for value in EDGES:
        assert (not SchemaValidator(schema).errors(value)) == draft(schema).is_valid(value), value


def test_what_python_cannot_check_is_let_through():
    assert not SchemaValidator({"pattern": r"^\p{L}+$"}).errors("é")
    assert not SchemaValidator({"multipleOf": 0.1}).errors(0.3)
    assert SchemaValidator({"multipleOf": 0.1}).errors(0.35)


def test_errors_name_the_field_and_repeat_no_value():
    row = {"properties": {"kind": {"enum": ["a", "b"]}, "tags": {"additionalProperties": WHOLE}}}
    value = [{"kind": "hunter2", "tags": {"hunter2": "hunter2"}}, math.inf]
    assert SchemaValidator({"items": row}).errors(value) == [
        {"field": "0.kind", "message": 'Input should be one of "a", "b"'},
        {"field": "0.tags.*", "message": "Input should be a valid integer"},
        {"field": "1", "message": "Input should be a finite number"},
    ]


def test_repair_drops_only_the_nulls_that_stand_for_absence():
    fields = {"id": WHOLE, "note": TEXT, "due": {"type": ["string", "null"]}, "n": WHOLE}
    row = {"properties": fields, "required": ["id"]}
    validator = SchemaValidator(
        {"items": {"anyOf": [TEXT, {"$ref": "#/$defs/r"}]}, "$defs": {"r": row}}
    )
    value = [{"id": None, "note": None, "due": None, "n": "1"}]
    before = copy.deepcopy(value)
    assert validator.repair(value) == [{"id": None, "due": None, "n": "1"}]
    assert value == before


def test_nested_unions_are_checked_without_exponential_work():
    branches = [{"type": "object", "properties": {"a": {"$ref": "#"}, k: TEXT}} for k in "bc"]
    validator, value = SchemaValidator({"anyOf": branches}), 1
    for _ in range(63):
        value = {"a": value, "b": None}
    assert validator.errors(validator.repair(value))[0]["field"] == ".".join("a" * 63)
    for _ in range(5000):
        value = {"a": value}
    assert validator.errors(value) == [{"field": "", "message": "Input is nested too deeply"}]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"a": "string"}}, r"\$\.a: expected a schema"),
        ({"properties": {"a": {"required": True}}}, "list of property names"),
        ({"properties": []}, "must be an object"),
        ({"minimum": "1"}, "must be a number"),
        ({"type": {"a": 1}}, "unknown type"),
        ({"anyOf": [{"$ref": "#"}]}, "leads back to itself"),
        ({"default": math.nan}, "only JSON values"),
        ({"properties": {1: TEXT}}, "must be a string"),
    ],
)
def test_a_malformed_schema_is_refused(schema, words):
    with pytest.raises(ToolDefinitionError, match=words):
        SchemaValidator(schema)
