import copy
import dataclasses
import re

import pytest

import agent_adapter as aa
from agent_adapter.errors import SchemaNotPortable, ToolDefinitionError

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def imported(schema, name="t", func=lambda **arguments: arguments, **options):
    return aa.spec_from_schema(name, "A tool.", schema, func, **options)


def having(**properties):
    return {"type": "object", "properties": properties}


def test_only_given_arguments_arrive_under_their_own_names(call):
    names = ["from", "page-size", "$top", "self", "model_config", "_id", "title", ""]
    spec = imported(having(**dict.fromkeys(names, WHOLE), limit={**WHOLE, "default": 5}))
    given = dict.fromkeys(names, 1)
    assert call(spec, given) == spec.bind(given).json == given


def test_arguments_are_repaired_at_any_depth(call):
    nullable = {"type": ["string", "null"]}
    rows = {"type": "array", "items": having(n=WHOLE, note=TEXT, due=nullable)}
    spec = imported(having(rows=rows, limit=WHOLE, body=nullable))
    given = {"rows": '[{"n": 4.0, "note": null, "due": null}]', "limit": None, "body": "[1]"}
    assert repr(call(spec, given)) == repr({"rows": [{"n": 4, "due": None}], "body": "[1]"})


def test_every_fault_is_listed(refusal):
    spec = imported({**having(n=WHOLE, dry_run={"type": "boolean"}, id=TEXT), "required": ["id"]})
    assert refusal(spec, {"n": True, "dryrun": True}).errors == [
        {"field": "dryrun", "message": "Unknown argument; did you mean 'dry_run'?"},
        {"field": "n", "message": "Input should be a valid integer"},
        {"field": "id", "message": "Field required"},
    ]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {**having(a=TEXT), "additionalProperties": WHOLE},
        {**having(a=TEXT), "patternProperties": {"^x": WHOLE}},
        {"allOf": [having(a=TEXT), {"$ref": "#/$defs/more"}], "$defs": {"more": having(x=WHOLE)}},
    ],
)
def test_an_argument_is_known_wherever_the_schema_allows_for_it(call, schema):
    assert call(imported(schema), {"x": 1}) == {"x": 1}


def test_a_root_union_is_enforced_locally(call, refusal):
    either = [{"required": ["id"]}, {"required": ["slug"]}]
    spec = imported({**having(id=WHOLE, slug=TEXT), "anyOf": either})
    assert call(spec, {"slug": "a", "id": None}) == {"slug": "a"}
    assert "id: Field required, or slug: Field required" in str(refusal(spec, {}))


def test_the_model_cannot_set_what_the_host_supplies(call, refusal):
    schema = {**having(q=TEXT, key=TEXT), "required": ["key"], "additionalProperties": True}
    spec = imported(schema, fixed={"key": "k"}, context_param="ctx")
    assert list(spec.parameters["properties"]) == ["q"]
    received = call(spec, {"q": "a"}, aa.ToolContext(user_id="ada"))
    assert (received["key"], received["ctx"].user_id) == ("k", "ada")
    assert [e["field"] for e in refusal(spec, {"key": "x", "ctx": 1}).errors] == ["key", "ctx"]


def test_the_function_cannot_change_the_json():
    spec = imported(having(ids={"type": "array"}), func=lambda ids: ids.append(2) or ids)
    bound = spec.bind({"ids": [1]})
    assert spec.invoke(bound, None) == spec.invoke(bound, None) == [1, 2]
    assert bound.json == {"ids": [1]}


def test_titles_go_but_not_a_property_or_a_value_of_that_name():
    title = {"type": "object", "title": "Title", "default": {"title": "a"}}
    schema = {**having(title=title), "title": "Arguments", "required": ["title"]}
    before = copy.deepcopy(schema)
    spec = imported(schema)
    expected = {
        **having(title={"type": "object", "default": {"title": "a"}}),
        "required": ["title"],
    }
    assert spec.parameters == spec.args_model.model_json_schema() == expected
    assert spec.input_schema == schema == before


def test_portability_is_detected_unless_it_is_demanded():
    open_map = having(labels={"type": "object"})
    assert imported(having(a=TEXT)).portable
    assert not imported(open_map).portable
    with pytest.raises(SchemaNotPortable, match=r"\$\.labels"):
        imported(open_map, portable=True)


def test_names_are_made_safe_never_collide_and_still_find_the_tool():
    names = [
        "crm/list.v2",
        "crm.list/v2",
        "crm_list_v2",
        "a" * 64 + "x",
        "a" * 64 + "y",
        "3d",
        "天气",
    ]
    registry = aa.Registry(imported(having(), name) for name in names)
    for name, spec in zip(names, registry, strict=True):
        assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", spec.name)
        assert registry.get(name) is registry.get(spec.name) is spec
    assert registry.names[0] == "crm_list_v2_35376d062a"
    registry.add(dataclasses.replace(registry.remove("3d"), name="solid"))
    assert "3d" not in registry


@pytest.mark.parametrize(
    ("schema", "options", "words"),
    [
        ("{}", {}, "expected a JSON Schema object, got str"),
        ({"type": "array"}, {}, "must be 'object'"),
        ({"city": TEXT}, {}, "'city' belong under \"properties\""),
        ({"city": "...", "days": 3}, {}, "'city', 'days' belong under"),
        (having(a={"type": "float"}), {}, r"\$\.a: unknown type 'float'; use number"),
        (having(a={"$ref": "other.json#/a"}), {}, "is not in this schema"),
        (having(a=TEXT), {"context_param": "a"}, "also an argument"),
        (having(a=TEXT), {"func": lambda b: b}, "no parameter 'a'"),
        (having(), {"confrim": True}, "did you mean 'confirm'"),
        (having(), {"name": ""}, "name"),
    ],
)
def test_a_bad_definition_says_how_to_fix_it(schema, options, words):
    with pytest.raises(ToolDefinitionError, match=words):
        imported(schema, **options)
