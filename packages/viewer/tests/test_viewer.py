import asyncio
import json
import logging
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.cli import main
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import PIIGuard
from agent_adapter.memory import MemoryRecord, MemoryScope, SQLiteMemory
from agent_adapter.state import open_state
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.viewer import (
    ApprovalDesk,
    ChatHost,
    RunFolder,
    assign_lanes,
    build_spans,
    import_otlp,
    layout,
    make_server,
)


def test_only_this_machines_page_with_the_token_is_served(viewer):
    server = viewer()
    assert server.ask("api/runs")[0] == 200
    for path, headers, status in [
        ("", {}, 401),
        (f"api/runs?token={server.token}", {"Authorization": ""}, 401),
        ("api/runs", {"Host": "rebound.example"}, 421),
        ("api/runs", {"Origin": "http://127.0.0.1:1"}, 403),
        ("api/runs/..%2F..", {}, 404),
        ("api/runs", {"Content-Length": "9" * 12}, 413),
    ]:
        assert server.ask(path, **headers)[0] == status
    with pytest.raises(ConfigError, match=r"only on 127\.0\.0\.1"):
        make_server("runs", host="0.0.0.0")
    with pytest.raises(ConfigError, match="--port 0"):
        make_server("runs", port=server.server_address[1])


def test_a_bad_answer_leaves_the_call_waiting(shop, viewer):
    parked = shop.run_call_sync(aa.ToolCall(name="refund", arguments={"amount": 1}))
    server, path = viewer(approvals="approvals.db"), f"api/approvals/{parked.approval_id}/decision"
    edits = ({"amount": "x", "note": ""}, {"amount": 1})
    for body in (b"{", {"approved": "no"}, *({"approved": True, "edited_args": e} for e in edits)):
        assert server.ask(path, body)[0] in (400, 422)
    assert [server.ask(path, {"approved": False})[0] for _ in range(2)] == [200, 409]


def test_spans_that_overlap_get_lanes_of_their_own():
    spans = [{"start": a, "end": b} for a, b in [(0, 9), (1, 3), (2, 5), (3, 4), (9, 10)]]
    assert assign_lanes(spans) == 3 and [span["lane"] for span in spans] == [0, 1, 2, 1, 0]


def test_a_layout_bends_long_edges_and_sends_loops_back():
    edges = [{"from": a, "to": b} for a, b in ("ab", "bc", "ac", "ca", "bb")]
    placed = layout({"start": "a", "nodes": [{"name": name} for name in "abc"], "edges": edges})
    assert [node["layer"] for node in placed["nodes"]] == [0, 1, 2]
    assert [edge["back"] for edge in placed["edges"]] == [False] * 3 + [True] * 2
    assert placed["edges"][2]["via"] == [-placed["nodes"][1]["x"]] and "via" not in edges[0]


def test_traces_from_the_opentelemetry_sdk_are_imported(shop, capsys):
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from agent_adapter.tracing import OTelSink

    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    traced = aa.Executor(
        shop.registry, sink=OTelSink(tracer_provider=provider, capture_content=True)
    )
    model = ScriptedModel([Call("echo", {"text": 5.5}), "private"])
    asked = [aa.Message(role="user", content="hi")]
    aa.run_sync(aa.run_tool_loop(model, shop.registry, asked, executor=traced))
    one = MessageToJson(encode_spans(kept.get_finished_spans()), indent=None)
    Path("traces.json").write_text(f"{one}\r\n{one}\r\n", "utf-16")
    with pytest.raises(SystemExit, match="0"):
        main(["ui", "imported", "--import", "traces.json", "--export", "out.html"])
    (run,) = (folder := RunFolder("imported")).refresh()
    spans = [(s["kind"], s["depth"], s["status"]) for s in build_spans(folder.events(run.key))]
    assert spans == [("span", 0, "ok"), ("llm", 1, "ok"), ("tool", 1, "failed"), ("llm", 1, "ok")]
    assert "private" not in Path("out.html").read_text()
    assert import_otlp("traces.json", "imported", capture_content=True) == [run.key]
    assert "private" in json.dumps(folder.events(folder.refresh()[0].key))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "empty"),
        ('{"resourceSpans": []\n{}', "line 1: this is not JSON"),
        ("\n{", "line 2: this is not JSON"),
        ('{"resourceLogs": []}', "resourceSpans"),
    ],
)
def test_other_files_are_refused_and_nothing_is_written(shop, text, says):
    Path("traces.json").write_text(text)
    with pytest.raises(ConfigError, match=says):
        import_otlp("traces.json", "imported")
    Path("traces.json").write_text('{"resourceSpans": []}')
    assert import_otlp("traces.json", "imported") == [] and not Path("imported").exists()


def say(server, text, chat=None, meanwhile=lambda chat, turn: None):
    chat = chat or server.ask("api/chats", {})[1]
    assert server.ask(f"api/chats/{chat}/messages", {"text": text})[0] == 200
    while (view := server.ask(f"api/chats/{chat}")[1])["turn"]:
        meanwhile(chat, view["turn"])
        time.sleep(0.005)
    return chat, view["said"][-1]


def test_a_model_chats_with_tools_and_its_history_outlasts_the_viewer(shop, viewer):
    model = ScriptedModel([Call("refund", {"amount": 3}), "Declined.", "Again."])
    options = {"model": model, "executor": shop, "system": "Be brief.", "approval_timeout": 0.01}
    chat, said = say(viewer(chat=ChatHost(**options)), "Refund me")
    assert (said["text"], said["calls"][0]["status"], shop.paid) == ("Declined.", "denied", [])
    say(viewer(chat=ChatHost(**options)), "Why?", chat)
    roles = [message.role for message in model.requests[-1].messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


def test_a_turn_fails_times_out_or_is_stopped_and_the_chat_goes_on(shop, viewer):
    async def agent(message, session):
        session.state["turns"] = session.state.get("turns", 0) + 1
        if message.text == "hang":
            await asyncio.Future()
        return {"count": f"turn {session.state['turns']}"}[message.text]

    server = viewer(chat=ChatHost(agent, executor=shop, turn_timeout=0.05))
    chat, said = say(server, "hunter2")
    assert "KeyError" in said["error"] and "hunter2" not in said["error"]
    assert "turn_timeout" in say(server, "hang", chat)[1]["error"]
    server = viewer(chat=ChatHost(agent, executor=shop))
    _, said = say(server, "hang", chat, lambda chat, _: server.ask(f"api/chats/{chat}/stop", {}))
    assert (said["error"], say(server, "count", chat)[1]["text"]) == ("Stopped.", "turn 4")


def test_a_sync_agents_call_is_approved_in_the_chat(shop, viewer):
    def agent(message, session):
        yield session.executor.run_sync("refund", {"amount": 2})

    def approve(chat, turn):
        for asked in turn["approvals"]:
            path = f"api/chats/{chat}/approvals/{asked['approval_id']}/decision"
            for amount in ("x", 1):
                server.ask(path, {"approved": True, "edited_args": {"amount": amount}})

    server = viewer(chat=ChatHost(agent, executor=shop))
    assert say(server, "go", meanwhile=approve)[1]["text"] == "refunded 1"


def test_facts_are_saved_and_recalled_in_another_chat_through_the_guards(shop, viewer):
    model = ScriptedModel(["Noted.", "- Mail is ada@example.com", "Sure.", "NONE"])
    memory, guarded = (
        SQLiteMemory("m.db"),
        shop.derive(hooks=[PIIGuard(on="result", action="redact")]),
    )
    options = {"memory": memory, "user_id": "ann", "memory_save": "facts"}
    server = viewer(chat=ChatHost(model=model, executor=guarded, **options))
    for text in ("Use ada@example.com", "What is my mail?"):
        assert say(server, text)[1]["error"] == ""
    assert model.requests[2].messages[0].content.endswith("- Mail is [email]")
    assert len(memory.export_sync(MemoryScope(user_id="ann"))) == 1


def test_a_chat_of_format_1_opens_for_its_user_only(shop, viewer):
    kept, chat = Path(__file__).with_name("chats_v1"), "0123456789abcdef"
    for user_id, status in [("ann", 200), ("bo", 404)]:
        server = viewer(chat=ChatHost(print, executor=shop, chat_dir=kept, user_id=user_id))
        assert server.ask(f"api/chats/{chat}")[0] == status


def test_an_agent_chats_and_is_told_what_the_chat_recalls(shop, viewer):
    memory, model = SQLiteMemory("m.db"), ScriptedModel(["Tea."])
    memory.add_sync(MemoryRecord(scope=MemoryScope(user_id="ann"), text="Drinks {state.tea}"))
    host = ChatHost(Agent("waiter", model=model), executor=shop, memory=memory, user_id="ann")
    assert say(viewer(chat=host), "What do I drink?")[1]["text"] == "Tea."
    assert model.requests[0].messages[0].content.endswith("- Drinks {state.tea}")


def test_a_call_of_an_agents_own_tool_is_edited(shop, viewer):
    def tip(amount: int) -> None:
        """Tip."""
        shop.paid.append(amount)

    model = ScriptedModel([Call("tip", {"amount": 9}), "Done."])
    agent = Agent("waiter", model=model, tools=[tip], confirm=True)
    (request,) = agent.run_sync("Tip", executor=shop, thread_id="t").pending
    server = viewer(approvals=ApprovalDesk("approvals.db", "bo", executor=shop))
    answers = ({"approved": True, "edited_args": {"amount": amount}} for amount in ("x", 2))
    path = f"api/approvals/{request.approval_id}/decision"
    assert [server.ask(path, answer)[0] for answer in answers] == [400, 200]
    assert (agent.resume_sync(executor=shop, thread_id="t").output, shop.paid) == ("Done.", [2])


@pytest.mark.parametrize("side", ["input_guards", "output_guards"])
def test_a_run_that_an_agents_guard_ends_is_listed_as_failed(shop, side):
    agent = Agent("waiter", model=ScriptedModel(["Tea."]), **{side: [lambda text: False]})
    with pytest.raises(aa.errors.GuardrailBlocked):
        agent.run_sync("Tea?", executor=shop)
    shop.recorder.flush()
    (run,) = RunFolder(Path("runs")).refresh()
    assert (run.name, run.status) == ("waiter", "failed")


def test_a_stopped_turns_calls_stay_in_the_chat_and_are_not_made_again(shop, viewer):
    started = []

    @shop.registry.tool
    async def hang() -> None:
        """Never end."""
        started.append(1)
        await asyncio.Future()

    def stop(chat, turn):
        if started:
            server.ask(f"api/chats/{chat}/stop", {})

    model = ScriptedModel([Call("echo", {"text": "said"}), Call("hang"), "Hello."])
    server = viewer(chat=ChatHost(model=model, executor=shop))
    chat, _ = say(server, "go", meanwhile=stop)
    assert say(server, "again", chat)[1]["text"] == "Hello." and started == [1]
    assert "said" in [message.content for message in model.requests[-1].messages]


def test_the_inbox_shows_a_call_in_doubt_that_needed_no_approval(shop):
    @shop.registry.tool(effects="write", timeout=0.01)
    async def charge() -> None:
        """Never end."""
        await asyncio.Future()

    shop.run_call_sync(aa.ToolCall(name="charge", id="c"), shop.context("r"))
    desk = ApprovalDesk(open_state("approvals.db"), "ada")
    try:
        assert [call["tool"] for call in desk.inbox()["in_doubt"]] == ["charge"]
    finally:
        desk.close()


class SmallSums(aa.Hook):
    def before_tool(self, inv):
        if inv.call.arguments.get("amount", 0) > 100:
            raise aa.errors.GuardrailBlocked("too much")


def test_in_a_chat_a_refused_edit_stays_open_and_a_question_is_answered(shop, viewer):
    @shop.registry.tool
    async def seat(ctx: aa.ToolContext) -> str:
        """Pick a seat."""
        return f"row {await ctx.ask('Which row?', int)}"

    replies = [{"approved": True, "edited_args": {"amount": 500}}, {"approved": False}]
    replies, statuses = [*replies, {"approved": True, "answer": 7}], []

    def reply(chat, turn):
        for asked in turn["approvals"]:
            path = f"api/chats/{chat}/approvals/{asked['approval_id']}/decision"
            statuses.append(server.ask(path, replies.pop(0))[0])

    model = ScriptedModel([Call("refund", {"amount": 3}), Call("seat"), "Done."])
    server = viewer(chat=ChatHost(model=model, executor=shop.derive(hooks=[SmallSums()])))
    _, said = say(server, "go", meanwhile=reply)
    assert (statuses, [c["status"] for c in said["calls"]]) == ([400, 200, 200], ["denied", "ok"])
    assert model.requests[-1].messages[-1].content == "row 7"
    shop.recorder.flush()
    assert [run["status"] for run in server.ask("api/runs")[1]["runs"]] == ["ok"]


def test_a_loop_makes_up_for_an_earlier_failure_but_not_for_one_beside_it(shop):
    ctx, said = shop.context("r"), [aa.Message(role="user", content="Go")]

    def loop(model):
        return aa.run_tool_loop(model, shop.registry, said, executor=shop, ctx=ctx)

    async def side_by_side():
        async def late(request):
            await asyncio.wait([failing])
            return {"text": "Fine."}

        other = asyncio.create_task(loop(aa.CallableModel(late)))
        failing = asyncio.create_task(loop(ScriptedModel([aa.errors.ModelTimeout("slow")])))
        await asyncio.gather(other, failing, return_exceptions=True)

    def standing(work):
        aa.run_sync(work)
        shop.recorder.flush()
        (run,) = RunFolder("runs").refresh()
        return run.status, run.failure

    assert standing(side_by_side()) == ("failed", "scripted: model timeout")
    assert standing(loop(ScriptedModel([Call("echo"), "Sorry."]))) == ("ok", "")


def test_a_run_waits_through_a_refused_edit_and_is_ok_only_once_its_call_has_run(shop, viewer):
    parked = shop.run_call_sync(aa.ToolCall(name="refund", arguments={"amount": 1})).approval_id
    server = viewer(approvals="approvals.db")

    def status():
        shop.recorder.flush()
        return [run["status"] for run in server.ask("api/runs")[1]["runs"]]

    edit = aa.Decision(approved=True, edited_args={"amount": 500})
    with pytest.raises(aa.errors.GuardrailBlocked):
        shop.derive(hooks=[SmallSums()]).decide_sync(parked, edit)
    assert status() == ["pending"]
    shop.decide_sync(parked, True)
    assert status() == ["approved"]
    shop.resume_sync(parked)
    assert status() == ["ok"]


def test_the_token_is_in_no_log_at_any_level(viewer, caplog):
    caplog.set_level(logging.NOTSET)
    server = viewer()
    with build_opener(ProxyHandler({})).open(server.url) as page:
        assert page.status == 200
    server.shutdown()
    assert caplog.text
    assert server.token not in caplog.text


IN_A_NOTEBOOK = """
import asyncio, signal
from agent_adapter.viewer import serve

async def cell():
    serve(lambda message, session: "hi", port=0, open_browser=False)

signal.signal(signal.SIGINT, signal.default_int_handler)
loop = asyncio.new_event_loop()
loop.run_until_complete(cell())
loop.close()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
def test_ctrl_c_stops_the_viewer_where_a_loop_is_running(tmp_path):
    command = [sys.executable, "-c", IN_A_NOTEBOOK]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            build_opener(ProxyHandler({})).open(process.stdout.readline().split()[-1]).close()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0
        finally:
            process.kill()
