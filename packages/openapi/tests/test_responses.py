import gzip
import threading

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolError, ToolTimeout


@pytest.mark.parametrize(
    ("media_type", "content", "value"),
    [
        ("application/json", b'{"name": null}', {"name": None}),
        ("application/json", b"not json", "not json"),
        ("text/csv; charset=latin-1", b"caf\xe9", "café"),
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
