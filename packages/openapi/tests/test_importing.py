import json
import re

import pytest
import yaml

import agent_adapter as aa
from agent_adapter.errors import (
    ApprovalDenied,
    ConfigError,
    DuplicateTool,
    IntegrationError,
    ToolDefinitionError,
)
from agent_adapter.integrations.discovery import get_integration
from agent_adapter.integrations.openapi import import_openapi

DOCUMENT = """\
openapi: 3.1.0
servers:
  - url: http://127.0.0.1:{port}/v1
    variables: {port: {default: PORT}}
paths:
  /forecast:
    get:
      operationId: getForecast
      summary: Tomorrow in Tromsø.
      parameters:
        - &mode {name: mode, in: query, schema: {enum: [on, no, 2024-01-01, 007, 1.5, null]}}
        - {<<: *mode, name: other}
      responses: {200: {description: Fine}}
  /bookings/{id}:
    delete: {operationId: cancelBooking}
    put: {}
"""
HEAD = "openapi: 3.0.0\npaths: {/a: {get: {}}}\n"


@pytest.fixture
def text(server):
    return DOCUMENT.replace("PORT", str(server.server_port))


async def test_reads_run_and_writes_wait_for_approval(text, server, tmp_path):
    (path := tmp_path / "openapi.json").write_text(json.dumps(yaml.safe_load(text), default=str))
    registry, api = aa.Registry(), {"spec": str(path), "base_url": server.url}
    import_openapi(registry, **api, operations=["getForecast"])
    import_openapi(registry, **api, operations=["cancelBooking"], confirm=True)
    await aa.Executor(registry).run("getForecast")
    with pytest.raises(ApprovalDenied):
        await aa.Executor(registry).run("cancelBooking", {"id": "1"})
    await aa.Executor(registry, approval=aa.AutoApprove()).run("cancelBooking", {"id": "2"})
    assert [seen.target for seen in server.seen] == ["/forecast", "/bookings/2"]


async def test_methods_give_effects_and_untrusted_reads_gate_writes(text, server):
    registry = aa.Registry()
    specs = import_openapi(registry, text, prefix="w_", tags=["untrusted"], cache_ttl=5)
    assert [(spec.name, spec.effects, spec.cache_ttl) for spec in specs] == [
        ("w_getForecast", "read", 5),
        ("w_cancelBooking", "destructive", None),
        ("w_put_bookings_id", "write", None),
    ]
    executor = aa.Executor(registry)
    await executor.run("w_getForecast", ctx=(ctx := executor.context()))
    with pytest.raises(ApprovalDenied):
        await executor.run("w_cancelBooking", {"id": "1"}, ctx)
    assert [seen.target for seen in server.seen] == ["/v1/forecast"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_as_json_data(text, tmp_path, encoding):
    (path := tmp_path / "API.YML").write_text(text, encoding, newline="\r\n")
    (spec,) = import_openapi(aa.Registry(), path, operations=["GET /forecast"])
    assert spec.description == "Tomorrow in Tromsø."
    expected = {"enum": ["on", "no", "2024-01-01", "007", 1.5, None]}
    assert spec.parameters["properties"] == {"mode": expected, "other": expected}


@pytest.mark.parametrize("gap", ["\n\t", ""], ids=["indented", "on one line"])
def test_json_text_may_keep_the_byte_order_mark_of_its_file(gap):
    text = f'\ufeff{{{gap}"openapi": "3.0.0",{gap}"paths": {{"/a": {{"get": {{}}}}}}}}'
    assert len(import_openapi(aa.Registry(), text, base_url="https://api.invalid")) == 1


def aliases(levels):
    lines = (f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, levels))
    return "a0: &a0 []\n" + "".join(lines)


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("swagger: '1.2'\n", "1.2 is not supported"),
        ("openapi: 4.0.0\n", "4.0.0 is not supported"),
        ("<html>\n", "no 'openapi' key"),
        ("openapi: 3.0.0\n", "no operations"),
        ('{"openapi":\n}', "line 2: not valid JSON"),
        ("a:\n\tb: 1\n", "line 2: not valid YAML.*not tabs"),
        (HEAD + "paths: {}\n", "line 3: the key 'paths' is given twice"),
        (HEAD + "x: !!python/name:os.system\n", "line 3: the tag"),
        (HEAD + "x: &x [*x]\n", "holds itself"),
        (HEAD + aliases(12), "aliases written out.*max_document_bytes"),
        (HEAD + "x: " + "[" * 300, "deeper than the limit"),
        ('{"x":' + "[" * 100_000, "nested too deeply"),
        ("http://127.0.0.1/openapi.json", "not fetched"),
        ("```yaml\n" + HEAD, "line 1: .*Markdown fence"),
        ("openapi:\xa03.0.0\npaths: {}\n", "no-break spaces"),
        ("absent.yaml", "cannot read absent.yaml"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_document_is_refused_with_its_cause(spec, said):
    with pytest.raises(ConfigError, match=said):
        import_openapi(aa.Registry(), spec)


@pytest.mark.parametrize(
    ("parameter", "said"),
    [
        ({"$ref": "other.yaml#/P"}, "is not followed"),
        ({"name": "p", "in": "query", "required": "yes"}, "must be true or false"),
        ({"$ref": "#/nowhere"}, "points to nothing"),
        ({"$ref": "#/paths/~1b/get/parameters/0"}, "leads back to itself"),
        ({"name": "p", "in": "body"}, "needs a name, and 'in'"),
        ({"name": "p", "in": "query", "style": "matrix"}, "style is one of"),
        ({"name": "p", "in": "query", "schema": {"type": "int"}}, "use integer"),
    ],
)
def test_a_faulty_operation_is_left_out_unless_it_is_asked_for(parameter, said, server, caplog):
    paths = {"/a": {"get": {}}, "/b": {"get": {"parameters": [parameter]}}}
    registry, document = aa.Registry(), {"openapi": "3.0.0", "paths": paths}
    with pytest.raises(ToolDefinitionError, match=f"get_b: .*{said}"):
        import_openapi(registry, document, base_url=server.url, operations=["get_a", "get_b"])
    assert len(registry) == 0
    assert [s.name for s in import_openapi(registry, document, base_url=server.url)] == ["get_a"]
    assert re.search(f"left out .*get_b: .*{said}", caplog.text)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"operations": ["getForcast"]}, "did you mean 'getForecast'"),
        ({"operations": "getForecast"}, "must be a list"),
        ({"base_url": "127.0.0.1/v1"}, "base_url must be like"),
        ({"auth": "token"}, "auth must be an Auth"),
        ({"headers": {"X-Key": None}}, "one line of text"),
        ({"fixed": {"mod": 1}}, "did you mean 'mode'"),
        ({"confrim": True}, "getForecast and 2 more: unknown option"),
    ],
)
def test_a_bad_setting_is_named(text, options, said):
    with pytest.raises((ConfigError, ToolDefinitionError), match=said):
        import_openapi(aa.Registry(), text, **options)


def test_a_document_without_servers_needs_a_base_url():
    with pytest.raises(ToolDefinitionError, match="pass base_url="):
        import_openapi(aa.Registry(), HEAD)


def test_discovery_finds_an_importer_that_exports_nothing(text):
    registry, integration = aa.Registry(), get_integration("openapi")
    integration.import_tools(registry, text, operations=["cancelBooking"])
    with pytest.raises(DuplicateTool):
        import_openapi(registry, text)
    assert len(registry) == 1
    with pytest.raises(IntegrationError, match="only imports"):
        aa.attach("openapi", registry)


def test_the_slips_of_a_handwritten_document_are_read_as_they_are_meant():
    text = """// exported
    {"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "op", "parameters": [
      {"name": "n", "in": "query", "required": "true",
       "schema": {"type": "Integer", "minimum": null, "maximum": "10",}},
    ]}}}}"""
    (spec,) = import_openapi(aa.Registry(), text, base_url="http://127.0.0.1")
    assert spec.input_schema["properties"] == {"n": {"type": "integer", "maximum": 10}}
    assert spec.input_schema["required"] == ["n"]
