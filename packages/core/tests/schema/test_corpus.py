"""Real tools, from MCP servers and the Berkeley Function Calling Leaderboard."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid, ToolDefinitionError
from agent_adapter.schema import SchemaValidator

BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
SCALARS = {
    "string": ["a", "", "1", "null", "[1]", "BTC"],
    "integer": [1, 0, 2.0, -1, 1000],
    "number": [1, 0.5, 50, -1],
    "boolean": [True, False],
    "null": [None],
}
ANYTHING = [[], {}, *(value for values in SCALARS.values() for value in values)]


def from_bfcl(node):
    node = dict(node)
    if (kind := node.pop("type", "any")) != "any":
        node["type"] = BFCL_TYPES.get(kind, kind)
    if "items" in node:
        node["items"] = from_bfcl(node["items"])
    if "properties" in node:
        node["properties"] = {name: from_bfcl(p) for name, p in node["properties"].items()}
    return node


def is_well_formed(schema):
    meta = Draft7Validator(Draft7Validator.META_SCHEMA)
    return isinstance(schema, dict) and meta.is_valid(schema) and (not schema or "type" in schema)


def define(name, description, schema):
    return aa.spec_from_schema(name, description, schema, lambda **arguments: arguments)


@pytest.fixture(scope="module")
def tools(corpus):
    found = []
    for path in sorted((corpus / "mcp").rglob("*.json")):
        for tool in json.loads(path.read_text(encoding="utf-8"))["tools"]:
            schema = tool.get("inputSchema", tool.get("input_schema"))
            found.append((tool["name"], tool["description"], schema))
    for path in sorted((corpus / "bfcl").glob("*.json")):
        for line in path.read_text(encoding="utf-8").splitlines():
            for tool in json.loads(line)["function"]:
                found.append((tool["name"], tool["description"], from_bfcl(tool["parameters"])))
    return [(tool, is_well_formed(tool[2])) for tool in found]


@pytest.fixture(scope="module")
def specs(tools):
    return [define(*tool) for tool, well_formed in tools if well_formed]


def test_every_well_formed_tool_registers_and_renders(specs, render):
    strict = 0
    for spec in specs:
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", spec.name)
        assert aa.Registry([spec]).get(spec.original_name or spec.name) is spec
        wires = render(spec.parameters)
        for wire in wires:
            assert wire.schema["properties"].keys() >= spec.parameters.get("properties", {}).keys()
        strict += wires[0].strict and wires[1].strict
    assert len(specs) > 1200
    assert strict > 0.9 * len(specs)


def test_every_malformed_tool_gets_a_clear_error(tools):
    malformed = [tool for tool, well_formed in tools if not well_formed]
    assert len(malformed) >= 13
    for tool in malformed:
        with pytest.raises(ToolDefinitionError, match=rf"'{tool[0]}' is malformed:\s+(- )?\$"):
            define(*tool)


def value_for(schema, random):
    """A value that usually fits the schema."""
    if random.random() < 0.1:
        return random.choice(ANYTHING)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return value_for(random.choice(branches), random)
    kind = schema.get("type")
    kind = random.choice(kind) if isinstance(kind, list) else kind
    if kind == "object":
        return object_for(schema, random)
    if kind == "array":
        return [value_for(schema.get("items", {}), random) for _ in range(random.randrange(3))]
    return random.choice(schema.get("enum") or SCALARS.get(kind, ANYTHING))


def object_for(schema, random):
    return {
        name: value_for(part, random)
        for name, part in schema.get("properties", {}).items()
        if random.random() < (0.95 if name in schema.get("required", ()) else 0.5)
    }


@settings(max_examples=5)
@given(st.randoms(use_true_random=True))
def test_validation_agrees_with_jsonschema_on_real_tools(specs, random):
    accepted = refused = 0
    for spec in specs:
        theirs = Draft202012Validator(spec.input_schema)
        arguments = object_for(spec.input_schema, random)
        if theirs.is_valid(arguments):
            assert spec.bind(arguments).json == arguments
            accepted += 1
            continue
        assert SchemaValidator(spec.input_schema).errors(arguments)
        try:
            assert theirs.is_valid(spec.bind(arguments).json)
        except ToolArgsInvalid:
            refused += 1
    assert min(accepted, refused) > 100
