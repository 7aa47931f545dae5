import gzip
import threading

import pytest

import agent_adapter as aa
from agent_adapter.authoring import to_text
from agent_adapter.errors import ToolError, ToolTimeout


@pytest.mark.parametrize(
    ("media_type", "content", "value"),
    [
        ("application/json", b'{"name": null}', {"name": None}),
        ("application/json", b"not json", "not json"),
        ("text/csv; charset=latin-1", b"caf\xe9", "café"),
        ("application/json", b'\xef\xbb\xbf{"name": "cr\xe8me"}', {"name": "cr\ufffdme"}),
        ("application/json", b'{"name": "stars \\ud83c"}', {"name": to_text("stars \ud83c")}),
        ("application/json; charset=utf-16", '{"name": "é"}'.encode("utf-16"), {"name": "é"}),
        ("text/plain; charset=utf8mb4", "café".encode(), "café"),
        ("text/plain; charset=utf-7", b"+2Dw-", to_text("\ud83c")),
        ("text/plain; charset=hex", b"ab", aa.File(b"ab", "text/plain")),
        ("image/png", b"\x89PNG", aa.Image(b"\x89PNG", "image/png")),
        ("application/pdf", b"%PDF", aa.File(b"%PDF", "application/pdf")),
        ("application/json", b"", {"status": 200}),
    ],
)
async def test_a_finished_call_gives_what_came_back(api, server, media_type, content, value):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    declared = {"responses": {200: {"content": {"application/json": {"schema": schema}}}}}
    server.reply(200, content, content_type=media_type)
    assert await api("POST /a", declared).run("op") == value


async def test_a_response_is_capped_after_decompression(api, server):
    server.reply(200, gzip.compress(b"x" * 100_000), content_encoding="gzip")
    server.reply(200, gzip.compress(gzip.compress(b"x")), content_encoding="gzip, gzip")
    executor = api(max_response_bytes=1000)
    with pytest.raises(ToolError, match=r"carried out.*1000 bytes \(max_response_bytes\)"):
        await executor.run("op")
    with pytest.raises(ToolError, match="Content-Encoding"):
        await executor.run("op")


async def test_a_model_reads_a_4xx_but_not_the_text_of_a_5xx(api, server):
    server.reply(404, {"message": "no such pet"})
    server.reply(500, b"Traceback")
    with pytest.raises(ToolError, match=r"404 Not Found: .*no such pet"):
        await api().run("op")
    with pytest.raises(ToolError, match=r"500 Internal Server Error$"):
        await api().run("op")


@pytest.mark.parametrize(
    ("method", "status", "requests"),
    [("GET", 503, 2), ("POST", 503, 1), ("POST", 429, 2), ("GET", 400, 1)]
    + [(method, lambda: None, n) for method, n in (("GET", 2), ("POST", 1))],
)
async def test_only_what_is_safe_to_repeat_is_retried(api, server, method, status, requests):
    server.reply(status)
    result = await api(f"{method} /a", retries=1).run_call(aa.ToolCall(name="op"))
    assert (len(server.seen), result.ok) == (requests, requests == 2)


async def test_an_approved_write_that_times_out_is_in_doubt(api, server):
    server.reply((release := threading.Event()).wait)
    port = {"approval": aa.DeferredApproval(aa.MemoryApprovalStore())}
    executor = api("POST /a", confirm=True, timeout=0.1, executor=port)
    parked = await executor.run_call(aa.ToolCall(name="op"))
    result = await executor.resume(parked.approval_id, True)
    release.set()
    assert isinstance(result.exception, ToolTimeout)
    assert len(await executor.in_doubt()) == 1


async def test_a_redirect_loop_ends(api, server):
    for _ in range(6):
        server.reply(302, location="/a")
    with pytest.raises(ToolError, match="redirected more than 5 times"):
        await api().run("op")


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (200, {"content_type": "caf\xe9/\xff"}),
        (200, {"content_type": "a/b", "content_disposition": "attachment; filename=\xff.bin"}),
        (200, {"content_type": "a/b", "content_disposition": "a; filename*=hex''%ff"}),
        (200, {"content_type": "text/plain; charset=\xff"}),
        (200, {"content_type": "/"}),
        (201, {"location": "/\xff"}),
        (404, {"content_type": "text/plain; charset=hex"}),
    ],
)
async def test_odd_headers_do_not_lose_the_outcome(api, server, status, headers):
    server.reply(status, b"\xff\xfe\xfd", **headers)
    result = await api("POST /a").run_call(aa.ToolCall(name="op", arguments={}))
    assert result.ok if status < 400 else "HTTP 404" in result.text
    assert result.text.encode()


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("asked", "waits"),
    [
        ("7", [7]),
        ("31", []),
        ("Fri, 01 Jan 2100 00:00:00 GMT", []),
        ("0", [1e-3]),
        ("soon", [1e-3]),
    ],
)
async def test_a_retry_waits_as_long_as_the_api_asks_or_is_not_made(
    api, server, status, asked, waits
):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    server.reply(status, retry_after=asked)
    options = {"sleep": sleep, "rng": lambda: 0.5}
    result = await api("GET /a", retries=1, executor=options).run_call(aa.ToolCall(name="op"))
    assert (slept, result.ok) == (waits, bool(waits))
