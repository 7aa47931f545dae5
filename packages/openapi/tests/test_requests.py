import json
from email import message_from_bytes

import pytest

from agent_adapter.errors import ToolArgsInvalid

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}


def parameter(name, location, schema=TEXT, **more):
    return {"name": name, "in": location, "schema": schema, **more}


def body(schema, media_type="application/json", required=True, **more):
    content = {media_type: {"schema": schema, **more}}
    return {"requestBody": {"required": required, "content": content}}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.mark.parametrize(
    ("location", "style", "explode", "wires"),
    [
        ("path", "simple", False, "blue blue,black R,100,G,200"),
        ("path", "simple", True, "blue blue,black R=100,G=200"),
        ("path", "label", False, ".blue .blue,black .R,100,G,200"),
        ("path", "label", True, ".blue .blue.black .R=100.G=200"),
        ("path", "matrix", False, ";c=blue ;c=blue,black ;c=R,100,G,200"),
        ("path", "matrix", True, ";c=blue ;c=blue;c=black ;R=100;G=200"),
        ("query", "form", False, "c=blue c=blue,black c=R,100,G,200"),
        ("query", "form", True, "c=blue c=blue&c=black R=100&G=200"),
        ("query", "spaceDelimited", False, "c=blue c=blue%20black c=R%20100%20G%20200"),
        ("query", "pipeDelimited", False, "c=blue c=blue%7Cblack c=R%7C100%7CG%7C200"),
        (
            "query",
            "deepObject",
            True,
            "c=blue c%5B0%5D=blue&c%5B1%5D=black c%5BR%5D=100&c%5BG%5D=200",
        ),
        ("header", "simple", False, "blue blue,black R,100,G,200"),
        ("header", "simple", True, "blue blue,black R=100,G=200"),
        ("cookie", "form", False, "c=blue c=blue,black c=R,100,G,200"),
    ],
)
async def test_each_style_is_written_as_openapi_defines(
    api, server, location, style, explode, wires
):
    declared = {"parameters": [parameter("c", location, {}, style=style, explode=explode)]}
    executor = api("GET /a/{c}" if location == "path" else "GET /a", declared)
    for value in ("blue", LIST, OBJECT):
        await executor.run("op", {"c": value})
    sent = [s.headers["c"] or s.headers["cookie"] or s.target[3:] for s in server.seen]
    assert sent == wires.split()


async def test_false_zero_and_empty_are_sent_and_null_is_not(api, server):
    declared = [parameter(name, "query", {}) for name in ("on", "n", "s", "none")]
    declared.append(parameter("r", "query", allowReserved=True))
    declared.append({"name": "j", "in": "query", "content": {"application/json": {"schema": {}}}})
    given = {"on": False, "n": 0, "s": "", "none": None, "r": "a/b&c=d", "j": [1]}
    await api("GET /a", {"parameters": declared}).run("op", given)
    assert server.seen[0].target == "/a?on=false&n=0&s=&r=a/b%26c=d&j=%5B1%5D"


async def test_parameters_of_one_name_stay_apart(api, server):
    declared = [parameter("id", where) for where in ("path", "query", "header")]
    declared.append(parameter("filter[name]", "query"))
    executor = api("PUT /a/{id}", {"parameters": declared, **body(record(id=NUMBER))})
    given = {"id": "p", "query_id": "q", "header_id": "h", "body_id": 4, "filter_name": "é"}
    await executor.run("op", given)
    (seen,) = server.seen
    assert seen.target == "/a/p?id=q&filter%5Bname%5D=%C3%A9"
    assert (seen.headers["id"], seen.body) == ("h", b'{"id":4}')


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "array", "items": NUMBER}, [1, 2]),
        ({"type": "object", "additionalProperties": NUMBER}, {"x": 1}),
        ({"oneOf": [TEXT, NUMBER]}, 0),
    ],
)
async def test_a_body_that_is_no_plain_object_is_one_argument(api, server, schema, value):
    await api("POST /a", body(schema)).run("op", {"body": value})
    assert json.loads(server.seen[0].body) == value


async def test_a_path_value_is_one_segment(api, server):
    executor = api("GET /files/{name}")
    await executor.run("op", {"name": "q1/q2#draft?%2e"})
    for name in (".", "..", "", "../admin"):
        with pytest.raises(ToolArgsInvalid, match="name: must not be empty"):
            await executor.run("op", {"name": name})
    assert [seen.target for seen in server.seen] == ["/files/q1%2Fq2%23draft%3F%252e"]


async def test_a_header_value_is_one_line(api, server):
    executor = api("GET /a", {"parameters": [parameter("X-Note", "header")]})
    with pytest.raises(ToolArgsInvalid, match="X_Note: must be one line"):
        await executor.run("op", {"X_Note": "a\r\nX-Admin: 1"})
    assert server.seen == []


async def test_cyclic_and_indirect_references_are_copied_and_enforced(api, server):
    schemas = {"A": record(b=ref("B")), "B": record(c=ref("C")), "C": record(a=ref("A"), n=NUMBER)}
    executor = api("POST /a", body(ref("A")), schemas={**schemas, "Unused": TEXT})
    assert set(executor.registry.get("op").parameters["$defs"]) == {"A", "B", "C"}
    await executor.run("op", given := {"b": {"c": {"a": {"b": {"c": {"n": 1}}}}}})
    assert json.loads(server.seen[0].body) == given
    with pytest.raises(ToolArgsInvalid):
        await executor.run("op", {"b": {"c": {"a": {"b": {"c": {"n": "x"}}}}}})


async def test_nullable_becomes_a_union_with_null(api, server):
    fields = {
        "plain": {**TEXT, "nullable": True, "enum": ["a"]},
        "linked": {"allOf": [ref("N")], "nullable": True},
    }
    executor = api("PATCH /a", body(record(**fields)), schemas={"N": NUMBER})
    assert "nullable" not in json.dumps(executor.registry.get("op").parameters)
    await executor.run("op", {"plain": None, "linked": None})
    assert json.loads(server.seen[0].body) == {"plain": None, "linked": None}


def test_read_only_properties_are_not_asked_for(api):
    schemas = {"Id": {**NUMBER, "readOnly": True}, "Base": record(["id"], id=ref("Id"), name=TEXT)}
    whole = {"allOf": [ref("Base"), {"required": ["id", "name"]}]}
    shown = api("POST /a", body(whole), schemas=schemas).registry.get("op").parameters
    assert (shown["properties"], shown["required"]) == ({"name": TEXT}, ["name"])


async def test_unevaluated_properties_are_enforced(api, server):
    executor = api("POST /a", body({"allOf": [record(a=NUMBER)], "unevaluatedProperties": False}))
    await executor.run("op", {"body": {"a": 1}})
    with pytest.raises(ToolArgsInvalid, match="b: Unknown argument"):
        await executor.run("op", {"body": {"a": 1, "b": 2}})
    assert len(server.seen) == 1


async def test_a_form_follows_its_encodings(api, server):
    form = body(
        record(a=TEXT, tags={"type": "array"}, meta={"type": "object"}),
        "application/x-www-form-urlencoded",
        encoding={"meta": {"style": "deepObject"}},
    )
    await api("POST /a", form).run("op", {"a": "x y&z", "tags": [1, 2], "meta": {"k": True}})
    assert server.seen[0].body == b"a=x%20y%26z&tags=1&tags=2&meta%5Bk%5D=true"


async def test_multipart_carries_files_text_and_json(api, server):
    files = {"type": "array", "items": {**TEXT, "format": "binary"}}
    form = body(record(files=files, note=TEXT, meta={"type": "object"}), "multipart/form-data")
    picture = {"content": "AP8=", "encoding": "base64", "filename": 'a"\r\n.png'}
    given = {"files": [picture, {"content": "hi", "encoding": "text"}], "note": "n", "meta": {}}
    await api("POST /a", form).run("op", given)
    head = f"Content-Type: {server.seen[0].headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + server.seen[0].body).get_payload()
    assert [(p.get_filename(), p["content-type"], p.get_payload(decode=True)) for p in parts] == [
        ("a%22%0D%0A.png", "image/png", b"\0\xff"),
        ("files", "application/octet-stream", b"hi"),
        (None, None, b"n"),
        (None, "application/json", b"{}"),
    ]


async def test_binary_and_text_bodies_are_sent_as_they_are(api, server):
    executor = api("PUT /a", body({}, "application/pdf"))
    await executor.run("op", {"body": {"content": "AP8=", "encoding": "base64"}})
    with pytest.raises(ToolArgsInvalid, match="not base64"):
        await executor.run("op", {"body": {"content": "?", "encoding": "base64"}})
    await api("PUT /a", body(record(a=TEXT), "application/xml")).run("op", {"body": "<a/>"})
    sent = [(seen.headers["content-type"], seen.body) for seen in server.seen]
    assert sent == [("application/pdf", b"\0\xff"), ("application/xml", b"<a/>")]
