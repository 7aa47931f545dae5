"""All of MCP passes through under the gateway's rules, on two replicas that take turns."""

import asyncio
import itertools
import os
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from agent_adapter.audit import search
from agent_adapter.integrations.mcp import ERROR_KIND_META, RUN_ID_META

MODES = pytest.mark.parametrize("mode", ["auto", "legacy"])
CALLERS = [f"user{number}" for number in range(6)]
POLICY = {
    "rules": [
        {"name": "no-wiki", "tags": "wiki", "users": "user1", "allow": False},
        {"tools": "wiki__resources", "when": "matches(uri, '*secret*')", "allow": False},
    ],
    "guards": [
        {"guard": "pii", "tags": "wiki", "on": "result", "action": "redact"},
        {"guard": "pii", "tags": "quiz", "action": "redact"},
        {"guard": "blocklist", "tags": "quiz", "entities": ["swordfish"]},
    ],
}


@pytest.fixture(scope="module")
def replicas(new_home):
    tokens = ",".join([*(f"{name}={name}" for name in CALLERS), "rita=rita+approvals:decide"])
    with new_home(AGENT_ADAPTER_TOKENS=tokens) as home, ExitStack() as stack:
        sources = {
            "desk": home.desk("desk"),
            "wiki": home.desk("wiki"),
            "quiz": home.desk("quiz") | {"tools": "ask", "sampling": True},
            "few": home.desk("few") | {"tools": "pid", "max_processes": 2, "idle_s": 1},
            "one": home.desk("one") | {"tools": "pid", "shared": True},
            "mail": home.desk("mail") | {"tools": [], "prompts": True, "tags": "untrusted"},
        }
        approvals = {"leave_to_policy": ["wiki_send", "quiz_ask"]}
        home.write(
            mcpServers=sources, policy=POLICY, approvals=approvals, named_runs=True, refresh_s=600
        )
        home.run("lock", "--yes")
        home.urls = [stack.enter_context(type(home)().serving()) for _ in range(2)]
        yield home


@asynccontextmanager
async def client_of(home, caller="user0", urls=None, **options):
    """Each request goes to the other replica than the last."""
    turns = itertools.cycle(urls or home.urls)

    async def route(request):
        request.url = request.url.copy_with(port=httpx2.URL(next(turns)).port)

    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {caller}"}, event_hooks={"request": [route]}, timeout=60
    ) as http:
        transport = streamable_http_client(f"{home.urls[0]}/mcp", http_client=http)
        async with Client(transport, cache=None, **options) as client:
            yield client


@pytest.fixture
def approve(replicas, eventually):
    async def when_asked(first=None):
        login = {"Authorization": "Bearer rita"}
        async with httpx2.AsyncClient(base_url=replicas.urls[0], headers=login) as http:

            async def pending():
                return (await http.get("/approvals?status=pending")).json()["approvals"]

            (held,) = await eventually(pending)
            if first is not None:
                await first()
            path = f"/approvals/{held['approval_id']}/decision"
            (await http.post(path, json={"approved": True})).raise_for_status()

    return when_asked


async def said(client, name, meta=None, **arguments):
    return (await client.call_tool(name, arguments, meta=meta)).content[0].text


@MODES
async def test_a_call_that_asks_runs_once_on_one_approval(replicas, approve, mode):
    async def answer(_, question):
        return types.ElicitResult(action="accept", content={"city": f"Oslo {question.message}"})

    async with client_of(replicas, mode=mode, elicitation_callback=answer) as client:
        text, _ = await asyncio.gather(said(client, "desk_ask", tag=mode), approve())
    assert "Oslo Which?" in text and replicas.noted("desk").count(f"ran ask {mode}") == 1


@MODES
async def test_guards_read_a_servers_questions_and_their_answers(replicas, mode):
    asked = []

    async def answer(_, question):
        asked.append(question.message)
        return types.ElicitResult(action="accept", content={"mail": "bob@example.com"})

    async def sample(_, question):
        text, picture = (message.content for message in question.messages)
        asked.append(f"{text.text} {picture.data}")
        reply = types.TextContent(text="bob@example.com")
        return types.CreateMessageResult(role="assistant", content=reply, model="m")

    callbacks = {"elicitation_callback": answer, "sampling_callback": sample}
    async with client_of(replicas, mode=mode, **callbacks) as client:
        await said(client, "quiz_ask", about="mail")
        await said(client, "quiz_ask", about="model", method="sampling/createMessage")
        assert "a guard stopped it" in await said(client, "quiz_ask", about="banned")
    assert [it.lower() for it in asked] == ["is it [email]?", "is it [email]? agk="]
    answers = [line.lower() for line in replicas.noted("quiz") if line.startswith("answered")]
    assert ["[email]" in it for it in answers[-3:]] == [True, True, False]
    assert "bob@" not in str(answers)


async def test_a_server_cannot_ask_outside_a_call(replicas, eventually):
    async def never(*_):
        raise AssertionError

    os.mkfifo("gate")
    options = {"mode": "legacy", "elicitation_callback": never}
    async with client_of(replicas, "user4", replicas.urls[:1], **options) as client:
        await said(client, "wiki_announce")
        await asyncio.to_thread(Path("gate").write_text, "")
        await eventually(lambda: "outside a call" in str(replicas.noted("wiki")))


@pytest.mark.parametrize(
    "uri", ["wiki://a/../b", "wiki://%2e%2E/b", "wiki://s%65cret", "wiki://sec\tret"]
)
async def test_a_uri_that_a_server_could_take_for_another_is_refused(replicas, uri):
    async with client_of(replicas) as client:
        with pytest.raises(MCPError, match="as the server lists it"):
            await client.read_resource(uri)
        assert (await client.read_resource("wiki://a%20b..c%2Fd")).contents


async def test_what_one_caller_is_listed_routes_no_read_of_anothers(replicas):
    one = replicas.urls[:1]
    async with client_of(replicas, "user4", one) as ann, client_of(replicas, "user5", one) as bob:
        await said(ann, "wiki_say", owns="mine://file")
        await said(bob, "desk_say", owns="mine://file")
        for client in (ann, bob):
            await client.list_resources()
            await client.list_resource_templates()
        assert (await ann.read_resource("mine://file")).contents[0].text.startswith("wiki")


async def test_a_program_is_offered_no_sampling_and_no_roots(replicas):
    async def never(*_):
        raise AssertionError

    callbacks = dict.fromkeys(["sampling_callback", "list_roots_callback"], never)
    async with client_of(replicas, **callbacks) as client:
        await said(client, "desk_pid")
    declared = {line for line in replicas.noted("desk") if line.startswith("declared")}
    assert declared == {"declared", "declared elicitation"}


@MODES
async def test_a_cancelled_held_call_runs_only_if_it_is_made_again(replicas, approve, mode):
    async with client_of(replicas, mode=mode) as client:
        held = asyncio.create_task(said(client, "desk_send", text=mode))

        async def cancel():
            held.cancel()
            await asyncio.wait([held])
            await said(client, "desk_pid")

        await approve(cancel)
        await asyncio.gather(said(client, "desk_send", text=f"after {mode}"), approve())
        assert f"ran send {mode}" not in replicas.noted("desk")
        assert await said(client, "desk_send", text=mode) == mode


async def test_an_error_keeps_its_media_and_data(replicas):
    async with client_of(replicas) as client:
        result = await client.call_tool("desk_fail")
    assert result.is_error and result.meta[ERROR_KIND_META] == "tool-error"
    assert (result.content[0].data, result.structured_content) == ("aGk=", {"code": 7})


async def test_a_guard_covers_results_prompts_and_resources(replicas):
    async with client_of(replicas) as client:
        for source in ("desk", "wiki"):
            texts = [
                await said(client, f"{source}_say", text="ada@example.com"),
                (await client.get_prompt(f"{source}_brief")).messages[0].content.text,
                (await client.read_resource(f"{source}://page")).contents[0].text,
            ]
            assert ["ada@example.com" in text for text in texts] == [source == "desk"] * 3


async def test_a_resource_is_read_from_its_own_source_and_no_other(replicas):
    async with client_of(replicas) as client:
        listed = {it.name: it.uri for it in (await client.list_resources()).resources}
        assert listed == {"desk": "docs://index", "wiki": "relay://wiki/docs://index"}
        for name, uri in listed.items():
            (part,) = (await client.read_resource(uri)).contents
            assert part.uri == uri and part.text.startswith(name)
        with pytest.raises(MCPError, match="not found"):
            await client.read_resource("other://private")
    assert "private" not in str(replicas.noted("desk") + replicas.noted("wiki"))


async def test_the_policy_and_the_audit_log_cover_reads_and_unknown_calls(replicas, eventually):
    async with client_of(replicas) as client, client_of(replicas, "user1") as barred:
        await client.read_resource("desk://page")
        with pytest.raises(MCPError) as refused:
            await client.read_resource("wiki://secret")
        assert refused.value.data == {"kind": "approval-denied"}
        assert [it.name for it in (await barred.list_prompts()).prompts] == [
            "desk_brief",
            "mail_brief",
        ]
        for read in (
            barred.get_prompt("wiki_brief"),
            barred.read_resource("relay://wiki/wiki://a"),
        ):
            with pytest.raises(MCPError):
                await read
        assert (await barred.call_tool("no_such_tool")).is_error
    async with httpx2.AsyncClient(headers={"Authorization": "Bearer user1"}) as http:
        for name in ("wiki_pid", "nor_this"):
            answer = await http.post(f"{replicas.urls[0]}/tools/{name}/call", json={})
            assert answer.status_code == 404
    wanted = {
        ("tool.finish", "desk__resources"),
        *(("tool.denied", n) for n in ("wiki__resources", "wiki__prompt_brief", "wiki_pid")),
        *(("tool.error", name) for name in ("no_such_tool", "nor_this")),
    }
    await eventually(lambda: wanted <= set(replicas.audited()))
    assert "secret" not in str(replicas.noted("wiki"))
    denied = search(".agent_adapter/audit", caller="user1", decision="denied")
    hidden = ["wiki_pid", "wiki__prompt_brief", "wiki__resources"]
    assert {it.tool: it.rules for it in denied} == {name: ["no-wiki"] for name in hidden}


async def test_an_untrusted_prompt_marks_its_conversation_across_connections(replicas, approve):
    async with client_of(replicas, "user2") as client:
        await client.get_prompt("mail_brief")
    async with client_of(replicas, "user2", mode="legacy") as client:
        assert await said(client, "wiki_send", {RUN_ID_META: "another"}, text="a") == "a"
        await asyncio.gather(said(client, "wiki_send", text="b"), approve())


async def test_tools_are_listed_again_only_when_they_may_have_changed(replicas):
    def lists():
        return replicas.noted("desk").count("tools/list")

    async with client_of(replicas, "user3", replicas.urls[:1]) as client:
        await said(client, "desk_pid")
        before = lists()
        for _ in range(10):
            await said(client, "desk_pid")
        assert lists() == before
        await said(client, "desk_announce")
        await said(client, "desk_pid")
        assert lists() == before + 1


async def test_processes_are_bounded_end_when_idle_and_are_shared_only_if_allowed(
    replicas, eventually
):
    def alive():
        started = (line.split()[1] for line in replicas.noted("few") if line.startswith("started"))
        return sum(replicas.is_alive(int(pid)) for pid in started)

    async def pids(caller):
        async with client_of(replicas, caller, replicas.urls[:1]) as client:
            return await said(client, "few_pid"), await said(client, "one_pid"), alive()

    listers = alive()
    own, shared, counts = zip(*await asyncio.gather(*map(pids, CALLERS)), strict=True)
    assert (len(set(own)), len(set(shared)), max(counts)) == (len(CALLERS), 1, listers + 2)
    await eventually(lambda: alive() == listers)
