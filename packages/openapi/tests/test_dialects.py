"""Documents as people really write them: split, old, polymorphic, and in any script."""

import json
from email import message_from_bytes
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid, ToolDefinitionError
from agent_adapter.integrations.openapi import import_openapi

NAMED = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


def ref(target):
    return {"$ref": target}


def body(schema, media_type="application/json"):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


def imported(document, server, **options):
    registry = aa.Registry()
    import_openapi(registry, document, base_url=server.url, **options)
    return aa.Executor(registry)


def save(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(data))


def test_each_file_refers_from_its_own_folder(tmp_path, server):
    pet = {**NAMED, "properties": {"name": ref("#/x-name"), "kin": ref("pet.yaml")}}
    files = {
        "api.yaml": {"openapi": "3.1.0", "paths": {"/pets": ref("paths/pets.yaml")}},
        "paths/pets.yaml": {"post": {"operationId": "add", **body(ref("../models/pet.yaml"))}},
        "models/pet.yaml": {**pet, "x-name": {"type": "string", "maxLength": 3}},
    }
    save(tmp_path, files)
    executor = imported(tmp_path / "api.yaml", server)
    executor.run_sync("add", {"name": "Rex", "kin": {"name": "Bo"}})
    assert json.loads(server.seen[0].body) == {"name": "Rex", "kin": {"name": "Bo"}}
    with pytest.raises(ToolArgsInvalid):
        executor.run_sync("add", {"name": "Rex", "kin": {"name": "Bruno"}})


def test_a_reference_stays_in_the_folder_that_is_allowed(tmp_path, server):
    paths = {"/pets": {"post": {"operationId": "add", **body(ref("../pet.yaml"))}}}
    save(tmp_path, {"v1/api.yaml": {"openapi": "3.0.0", "paths": paths}, "pet.yaml": NAMED})
    with pytest.raises(ToolDefinitionError, match="ref_folder="):
        imported(tmp_path / "v1/api.yaml", server)
    imported(tmp_path / "v1/api.yaml", server, ref_folder=tmp_path).run_sync("add", {"name": "a"})
    assert len(server.seen) == 1


def test_a_reference_may_stand_for_an_operation_or_its_parameters(server):
    document = {
        "openapi": "3.0.0",
        "paths": {"/a": {"get": ref("#/x-operation")}},
        "x-operation": {"operationId": "find", "parameters": ref("#/x-parameters")},
        "x-parameters": [{"name": "q", "in": "query", "required": True}],
    }
    imported(document, server).run_sync("find", {"q": "tea"})
    assert server.seen[0].target == "/a?q=tea"


def test_swagger_has_its_own_lists_bodies_and_forms(server):
    listed = {"in": "query", "type": "array", "items": {"type": "integer"}}
    parameters = [
        {"name": "ids", **listed},
        {"name": "each", **listed, "collectionFormat": "multi"},
        {"name": "pet", "in": "body", "required": True, "schema": ref("#/definitions/Pet")},
    ]
    form = [{"name": "note", "in": "formData", "type": "string", "required": True}]
    operations = {
        "post": {"operationId": "add", "parameters": parameters},
        "put": {"operationId": "note", "parameters": form},
    }
    document = {
        "swagger": "2.0",
        "host": urlsplit(server.url).netloc,
        "schemes": ["http"],
        "basePath": "/v2",
        "paths": {"/pets": operations},
        "definitions": {"Pet": NAMED},
    }
    import_openapi(registry := aa.Registry(), document)
    aa.Executor(registry).run_sync("add", {"ids": [1, 2], "each": [3, 4], "name": "Rex"})
    aa.Executor(registry).run_sync("note", {"note": "a b"})
    added, noted = server.seen
    assert urlsplit(added.target).path == "/v2/pets"
    assert parse_qs(urlsplit(added.target).query) == {"ids": ["1,2"], "each": ["3", "4"]}
    assert json.loads(added.body) == {"name": "Rex"}
    assert parse_qs(noted.body.decode()) == {"note": ["a b"]}


def test_a_member_of_a_family_is_checked_as_its_tag_says(api, server):
    def member(field):
        own = {"properties": {field: {"type": "integer"}}, "required": [field]}
        return {"allOf": [ref("#/components/schemas/Pet"), own]}

    pet = {
        "type": "object",
        "properties": {"kind": {"type": "string"}},
        "required": ["kind"],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat", "dog": "Dog"}},
    }
    schemas = {"Pet": pet, "Cat": member("lives"), "Dog": member("tricks")}
    executor = api("POST /pets", body(ref("#/components/schemas/Pet")), schemas=schemas)
    executor.run_sync("op", {"body": {"kind": "cat", "lives": 9}})
    assert json.loads(server.seen[0].body) == {"kind": "cat", "lives": 9}
    with pytest.raises(ToolArgsInvalid):
        executor.run_sync("op", {"body": {"kind": "dog", "lives": 9}})


def test_a_json_patch_is_a_list_of_changes_whatever_the_document_says(api, server):
    changes = [{"op": "replace", "path": "/name", "value": "Rex"}]
    api("PATCH /a", body(NAMED, "application/json-patch+json")).run_sync("op", {"body": changes})
    assert server.seen[0].headers["content-type"] == "application/json-patch+json"
    assert json.loads(server.seen[0].body) == changes


def test_a_merge_patch_removes_only_what_is_named(api, server):
    more = {"age": {"type": "integer"}, "tag": {"type": "string"}}
    schema = {**NAMED, "properties": NAMED["properties"] | more}
    executor = api("PATCH /a", body(schema, "application/merge-patch+json"))
    executor.run_sync("op", {"age": 3, "remove": ["tag"]})
    assert json.loads(server.seen[0].body) == {"age": 3, "tag": None}


def test_a_part_without_a_type_is_a_file(server):
    form = {"type": "object", "properties": {"scan": {}}, "required": ["scan"]}
    operation = {"operationId": "op", **body(form, "multipart/form-data")}
    executor = imported({"openapi": "3.1.0", "paths": {"/a": {"post": operation}}}, server)
    file = {"content": "AP8=", "encoding": "base64", "filename": "a.bin"}
    executor.run_sync("op", {"scan": file})
    (seen,) = server.seen
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    (sent,) = message_from_bytes(head + seen.body).get_payload()
    assert (sent.get_filename(), sent.get_payload(decode=True)) == ("a.bin", b"\x00\xff")


def test_names_in_any_script_stay_apart_and_are_sent_as_written(api, server):
    names = ["名前", "住所", "prénom"]
    executor = api("GET /a", {"parameters": [{"name": name, "in": "query"} for name in names]})
    properties = executor.registry.get("op").input_schema["properties"]
    assert all(argument.isascii() for argument in properties)
    executor.run_sync("op", {name: each["description"] for name, each in properties.items()})
    assert parse_qs(urlsplit(server.seen[0].target).query) == {name: [name] for name in names}
