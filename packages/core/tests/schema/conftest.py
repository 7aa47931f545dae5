"""Each provider's published rules, written apart from the code that has to meet them."""

import copy
import json
import re

import pytest
from jsonschema import Draft7Validator

from agent_adapter.schema import anthropic_schema, gemini_schema, openai_schema

# Far quicker than the 2020-12 metaschema; `check_any` adds what differs.
META = Draft7Validator(Draft7Validator.META_SCHEMA)
COMMON = {"type", "description", "properties", "required", "additionalProperties", "items"}
COMMON |= {"enum", "anyOf", "$ref", "$defs", "format"}
RANGES = {"minimum", "maximum", "minItems", "maxItems"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def below(node):
    found = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    found += [*node.get("prefixItems", ()), node.get("items"), node.get("additionalProperties")]
    return [child for child in found if isinstance(child, dict)]


def everywhere(root):
    found = [root, *(node for node in root.get("$defs", {}).values() if isinstance(node, dict))]
    for node in found:
        found += below(node)
    return found


def has_cycle(root, node, step, trail=()):
    if "$ref" not in node:
        return any(has_cycle(root, child, step, trail) for child in step(node))
    name = node["$ref"].removeprefix("#/$defs/")
    return name in trail or has_cycle(root, root["$defs"][name], step, (*trail, name))


def check_any(root):
    assert root["type"] == "object"
    assert not root.keys() & {"anyOf", "oneOf", "allOf", "not", "enum", "$ref"}
    assert META.is_valid({**root, "definitions": root.get("$defs", {})})
    json.dumps(root, allow_nan=False)
    for node in everywhere(root):
        assert not isinstance(node.get("items"), list)
        assert node.get("type") != "array" or "items" in node
        assert "$ref" not in node or node["$ref"].removeprefix("#/$defs/") in root["$defs"]


def check_strict(root, keywords, formats):
    for node in everywhere(root):
        assert node.keys() <= COMMON | keywords
        assert len(node.keys() & {"type", "anyOf", "$ref"}) == 1
        assert "$ref" not in node or len(node) == 1
        assert node.get("format", "date") in formats
        assert not any(isinstance(value, dict | list) for value in node.get("enum", ()))
        assert not re.search(r"\(\?<?[=!]|\\[b1-9]", node.get("pattern", ""))
        assert node.get("type") != "object" or node["additionalProperties"] is False


def check_openai(root):
    numeric = {"exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    check_strict(root, RANGES | numeric | {"pattern"}, FORMATS)
    for node in everywhere(root):
        assert node.get("required", []) == list(node.get("properties", ()))
    assert sum(len(node.get("enum", ())) for node in everywhere(root)) <= 1000


def check_anthropic(root):
    check_strict(root, {"default", "pattern", "minItems"}, FORMATS | {"uri"})
    nodes = everywhere(root)
    assert all(node.get("minItems", 0) <= 1 for node in nodes)
    assert sum(len(n.get("properties", ())) - len(n.get("required", ())) for n in nodes) <= 24
    assert sum("anyOf" in node for node in nodes) <= 16
    assert not has_cycle(root, root, below)


def check_gemini(root):
    def through_required(node):
        if "properties" in node:
            return [node["properties"][name] for name in node.get("required", ())]
        return below(node)

    for node in everywhere(root):
        assert node.keys() <= COMMON | RANGES | {"prefixItems"}
        assert "$ref" not in node or len(node) == 1
        assert all(type(value) in (str, int, float) for value in node.get("enum", ()))
    assert not has_cycle(root, root, through_required)


@pytest.fixture(scope="session")
def render():
    """A schema in the three dialects, each checked against its provider's rules."""

    def render(schema):
        before = copy.deepcopy(schema)
        wires = openai_schema(schema), anthropic_schema(schema), gemini_schema(schema)
        assert schema == before
        for wire, check in zip(wires, (check_openai, check_anthropic, check_gemini), strict=True):
            check_any(wire.schema)
            if wire.strict or check is check_gemini:
                check(wire.schema)
        return wires

    return render
