"""Real documents: what reaches the server is checked against the document itself."""

import json
import re
from email import message_from_bytes
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml
from jsonschema import Draft202012Validator

import agent_adapter as aa
from agent_adapter.integrations.openapi import import_openapi
from agent_adapter.schema import anthropic_schema, gemini_schema, openai_schema

OPERATIONS = {
    "airflow.yaml": 110,
    "museum.yaml": 8,
    "notion.json": 24,
    "ory-hydra.json": 52,
    "petstore.yaml": 19,
    "qdrant.json": 69,
    "xero-files.yaml": 18,
}
METHODS = ("get", "put", "post", "delete", "patch", "head", "options")
TEXTS = ("a b/é&=?", "abc", "1s", "10", "https://a", "#fff", "12:30", "a" * 32)


def sample(schema, root, depth):
    """A value for `schema`, with the optional properties of its first `depth` levels."""
    if "$ref" in schema:
        target = root["$defs"][schema["$ref"].split("/")[-1]]
        return sample(target | {k: v for k, v in schema.items() if k != "$ref"}, root, depth)
    if "const" in schema or "enum" in schema:
        return schema.get("const", schema.get("enum", [0])[0])
    rest = {k: v for k, v in schema.items() if k not in ("allOf", "anyOf", "oneOf")}
    if "allOf" in schema:
        values = [sample(branch, root, depth) for branch in schema["allOf"]]
        if not isinstance(values[0], dict):
            return values[0]
        return {k: v for each in values if isinstance(each, dict) for k, v in each.items()}
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        check = Draft202012Validator(schema | {"$defs": root.get("$defs", {})})
        values = (sample(rest | branch, root, d) for d in (depth, 0) for branch in branches)
        return next(value for value in values if check.is_valid(value))
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        fields, needed = schema.get("properties", {}), schema.get("required", [])
        names = [*needed, *fields] if depth > 0 else needed
        return {name: sample(fields.get(name, {}), root, depth - 1) for name in names}
    if kind == "array":
        count = min(max(schema.get("minItems", 0), 2 * (depth >= 0)), schema.get("maxItems", 99))
        items = schema.get("prefixItems") or [schema.get("items", {})] * count
        return [
            sample(item, root, depth - 1) for item in items[: 1 if "uniqueItems" in schema else 99]
        ]
    if kind == "string":
        texts = [*schema.get("examples", ()), *TEXTS, "text/plain"]
        return next(t for t in texts if Draft202012Validator(rest).is_valid(t))
    low = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
    return {"boolean": False, "null": None, "integer": int(low), "number": low}[kind]


def followed(node, document):
    while "$ref" in node:
        steps, node = node["$ref"].split("/")[1:], document
        for step in steps:
            node = node[step]
    return node


def as_json_schema(node):
    """The least that lets a 2020-12 validator read a 3.0 document's requests."""
    if not isinstance(node, dict):
        return [as_json_schema(item) for item in node] if isinstance(node, list) else node
    node = {key: as_json_schema(value) for key, value in node.items()}
    if isinstance(node.get("required"), list):
        fields = node.get("properties", {})
        node["required"] = [n for n in node["required"] if not fields.get(n, {}).get("readOnly")]
    if node.get("nullable") is True and isinstance(node.get("type"), str):
        node["type"] = [node["type"], "null"]
    return node


def texts(value):
    values = value if isinstance(value, list) else [value]
    return [item if isinstance(item, str) else json.dumps(item) for item in values]


def check_parameters(seen, path, declared, given):
    url = urlsplit(seen.target)
    found = re.fullmatch(re.sub(r"\\{.*?\\}", "([^/]+)", re.escape(path)), url.path)
    in_path = dict(zip(re.findall("{(.*?)}", path), found.groups(), strict=True))
    query = parse_qs(url.query, keep_blank_values=True)
    for parameter in declared:
        name, location = parameter["name"], parameter["in"]
        if (argument := re.sub(r"\W", "_", name)) not in given:
            assert not parameter.get("required")
            continue
        expected = texts(given.pop(argument))
        if location == "query":
            exploded = parameter.get("explode", True)
            assert query.pop(name) == (expected if exploded else [",".join(expected)])
        elif location == "path":
            assert [unquote(in_path[name])] == expected
        else:
            assert [seen.headers[name].encode("latin-1").decode()] == expected
    assert query == {}


def check_body(seen, declared, given, document):
    if not seen.body:
        assert not given and not declared.get("required")
        return
    media_type = seen.headers.get_content_type()
    schema = declared["content"][media_type].get("schema", {})
    fields = given.get("body") if isinstance(given.get("body"), dict | list) else given
    if isinstance(fields, dict) and fields is given:
        fields = {name.removeprefix("body_"): value for name, value in given.items()}
    if media_type == "application/json":
        sent = json.loads(seen.body)
        Draft202012Validator({**schema, "components": document["components"]}).validate(sent)
        assert sent in (fields, given)
    elif media_type == "application/x-www-form-urlencoded":
        assert parse_qs(seen.body.decode()) == {name: texts(v) for name, v in fields.items()}
    elif media_type == "multipart/form-data":
        head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
        sent = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in message_from_bytes(head + seen.body).get_payload()
        }
        contents = {k: v["content"] if isinstance(v, dict) else v for k, v in fields.items()}
        assert sent == {name: content.encode() for name, content in contents.items()}
        assert set(followed(schema, document).get("required", ())) <= sent.keys()
    else:
        assert seen.body == fields["content"].encode()


@pytest.mark.parametrize("name", OPERATIONS)
async def test_every_operation_renders_and_is_called_as_documented(corpus, server, name):
    path, registry = corpus / "openapi" / name, aa.Registry()
    specs = import_openapi(registry, path, base_url=server.url)
    assert len(specs) == OPERATIONS[name]
    text = path.read_text()
    loaded = json.loads(text) if name.endswith("json") else yaml.load(text, yaml.CSafeLoader)
    document, executor = as_json_schema(loaded), aa.Executor(registry)
    routes = [(p, m) for p, item in document["paths"].items() for m in item if m in METHODS]
    for spec, (route, method) in zip(specs, routes, strict=True):
        for dialect in (openai_schema, anthropic_schema, gemini_schema):
            assert dialect(spec.parameters).schema["type"] == "object"
        item = document["paths"][route]
        declared = [*item.get("parameters", ()), *item[method].get("parameters", ())]
        body = followed(item[method].get("requestBody", {}), document)
        for depth in (0, 3):
            given = sample(spec.parameters, spec.parameters, depth)
            await executor.run(spec.name, given)
            seen = server.seen.pop()
            assert seen.method == method.upper()
            check_parameters(seen, route, [followed(each, document) for each in declared], given)
            check_body(seen, body, given, document)
