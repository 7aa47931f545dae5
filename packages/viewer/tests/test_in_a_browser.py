import asyncio
import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.evals import EvalCase, ToolLoopTarget, load_cases, run_eval, run_eval_sync
from agent_adapter.evals.graders import contains
from agent_adapter.flow import Route
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.viewer import ChatHost, export, import_otlp

MARKUP = "</script><!--<img src=x onerror='document.title=1'><b id=made>&amp;\u2028"
expect.set_options(timeout=30_000)


@pytest.fixture
def page(page):
    """With a console error, or a request for anything but the viewer, failing the test."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    ours = ("http://127.0.0.1:", "file:")
    page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
    yield page
    assert page.locator("#made").count() == 0 and faults == []


def run_marked_up_flow(shop):
    class State(BaseModel):
        pass

    async def first(state):
        await shop.run("echo", {"text": MARKUP})

    flow = aa.Flow(MARKUP, state=State).node("first", first).end("taken", "other")
    flow.node("taken", lambda state: None).node("other", lambda state: None)
    flow.route("first", Route(lambda state: "taken", ["taken", "other"]))
    aa.run_sync(aa.FlowRunner(shop).run(flow, {}, ctx=shop.context(MARKUP, user_id=MARKUP)))
    shop.recorder.flush()


def inspect_that_run(page):
    page.get_by_role("link", name="onerror").click()
    expect(page.get_by_role("button", name="taken: ok")).to_be_visible()
    expect(page.get_by_role("button", name="other: not reached")).to_be_visible()
    expect(page.locator(".edge.taken")).to_have_count(1)
    for key in ("Home", "ArrowDown", "ArrowDown"):
        page.get_by_role("listbox").press(key)
    expect(page.get_by_label("Call details").locator("pre").last).to_have_text(MARKUP)


def test_runs_appear_live_and_are_searched_opened_and_tagged(shop, viewer, page):
    page.goto(viewer().url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    run_marked_up_flow(shop)
    shop.run_call_sync(aa.ToolCall(name="echo"))
    expect(page.locator("tbody tr")).to_have_count(2)
    inspect_that_run(page)
    page.get_by_label("Add a tag").fill("vip")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove the tag vip")).to_be_visible()
    page.go_back()
    for query, found in [("tag:vip echo", "onerror"), ("status:failed", "failed")]:
        page.get_by_label("Search runs").fill(query)
        expect(page.locator("tbody tr")).to_have_text([re.compile(found)])


def test_a_call_shows_its_rule_and_the_list_counts_what_shadow_rules_would_stop(shop, viewer, page):
    load_policy = pytest.importorskip("agent_adapter.policy").load_policy
    rule = {"tools": "echo", "allow": False}
    rules = [
        rule | {"name": MARKUP.strip(), "when": "text == 'no'"},
        rule | {"name": "too long", "when": "len(text) > 2", "mode": "shadow"},
    ]
    ruled = shop.derive(policy=load_policy({"rules": rules}))
    for text in ("ok", "no", "long", "longer"):
        ruled.run_call_sync(aa.ToolCall(name="echo", arguments={"text": text}))
    page.goto(viewer().url)
    expect(page.get_by_role("row", name="too long denied 2")).to_be_visible()
    page.get_by_role("button", name="too long").click()
    expect(page.get_by_role("link", name="echo")).to_have_count(2)
    page.get_by_label("Search runs").fill("status:denied")
    page.get_by_role("link", name="echo").click()
    expect(page.get_by_label("Call details")).to_contain_text("deny by </script>")


def test_an_export_opens_with_no_server(shop, page, tmp_path):
    run_marked_up_flow(shop)
    page.goto(export("runs", tmp_path / "runs.html").as_uri())
    inspect_that_run(page)


def test_a_call_is_approved_with_an_edit(shop, viewer, page):
    asked = aa.ToolCall(name="refund", arguments={"amount": 20, "note": MARKUP + "\u202e"})
    earlier, parked = shop.run_call_sync(asked), shop.run_call_sync(asked)
    shop.decide_sync(earlier.approval_id, False, decided_by=MARKUP)
    page.goto(viewer(approvals="approvals.db", reviewer="ann").url + "#/approvals")
    page.get_by_text("Similar calls: 0 approved, 1 denied").click()
    expect(page.locator(".approval pre")).to_contain_text("\\u202e")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Edited arguments").fill("{")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("not valid JSON")).to_be_visible()
    page.get_by_label("Edited arguments").fill('{"amount": 5, "note": ""}')
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert shop.paid == [] and shop.resume_sync(parked.approval_id).value == "refunded 5"


def test_a_chat_streams_takes_files_and_asks_in_place(shop, viewer, page):
    seen = threading.Event()

    async def agent(message, session):
        yield f"Read {message.attachments[0].path.read_text()}. "
        await asyncio.to_thread(seen.wait, 60)
        yield await session.executor.run("refund", {"amount": 7}, session.context())

    Path("note.txt").write_text(MARKUP)
    page.goto(viewer(chat=ChatHost(agent, executor=shop)).url + "#/chat")
    page.locator("input[type=file]").set_input_files("note.txt")
    page.get_by_label("Message").fill(MARKUP)
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".assistant")).to_contain_text(f"Read {MARKUP}.")
    seen.set()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.reload()
    expect(page.locator(".assistant")).to_contain_text("refunded 7")
    shop.recorder.flush()
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_role("option", name="refund")).to_be_visible()


def test_approving_the_demos_refund_finishes_its_run(page):
    command = [sys.executable, "-m", "agent_adapter", "demo", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page.goto(next(line for line in demo.stdout if "http" in line).split()[-1])
            page.get_by_role("link", name="Open the run").click()
            page.get_by_role("link", name="Review it").click()
            page.get_by_role("button", name="Approve").click()
            expect(page.get_by_text("The call has run")).to_be_visible()
            expect(page.locator(".approval")).to_contain_text("Refund 20 dollars for order B2.")
            page.get_by_role("link", name="Open the run").click()
            expect(page.locator(".bar .pill")).to_have_text("ok")
            page.goto("about:blank")
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.stdout.read().count("Refunded $20.00") == 1


def test_a_failed_case_opens_its_run_and_is_saved_with_what_was_expected(shop, viewer, page):
    model = ScriptedModel([Call("echo", {"text": MARKUP}), MARKUP])
    cases = [EvalCase(id=MARKUP, input="Say hi", expected="hi")]
    run_eval_sync(ToolLoopTarget(model, shop.registry), cases, [contains()], save_to="evals")
    page.goto(viewer(evals="evals", cases_dir="cases").url + "#/evals")
    page.get_by_role("link", name="tool_loop").click()
    expect(page.locator(".reason")).to_contain_text(
        "Why it failed: contains: the output lacks 'hi'"
    )
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_role("option", name="echo")).to_be_visible()
    expect(page.locator(".bar .pill")).to_have_text("failed")
    expect(page.locator(".reason")).to_contain_text("the output lacks 'hi'")
    page.get_by_role("button", name="Save as eval case").click()
    expect(page.get_by_text("Saved to")).to_be_visible()
    assert [(case.input, case.expected) for case in load_cases("cases/cases.jsonl")] == [
        ("Say hi", "hi")
    ]


def test_an_interrupted_eval_is_not_green(shop, viewer, page):
    async def interrupt():
        cases = [EvalCase(id=name, input="hi", expected="hi") for name in ("first", "second")]
        options = {"concurrency": 1, "save_to": "evals", "on_result": lambda _: task.cancel()}
        task = asyncio.create_task(run_eval(lambda m, s: "hi", cases, [contains()], **options))
        await asyncio.wait([task])

    aa.run_sync(interrupt())
    page.goto(viewer(evals="evals").url + "#/evals")
    expect(page.locator(".pill.pending")).to_have_text("1 of 2, interrupted")
    page.locator("a.cover").click()
    expect(page.get_by_text("1 case did not run: second")).to_be_visible()


def test_a_failure_beside_other_calls_fails_the_run_which_says_why_and_is_found(shop, viewer, page):
    failed = asyncio.Event()

    @shop.registry.tool(parallel_safe=True)
    async def stock(item: str) -> str:
        """Count the stock."""
        if item == "lamp":
            asyncio.get_running_loop().call_soon(failed.set)
            raise aa.ToolError("the <b id=made>warehouse</b> is closed")
        await failed.wait()
        return "Zürich has three"

    calls = [aa.ToolCall(name="stock", arguments={"item": item}) for item in ("bulb", "lamp")]
    aa.run_sync(shop.run_many(calls))
    shop.run_sync("echo", {"text": "other"})
    url = viewer().url
    for address in (export("runs", "runs.html").absolute().as_uri(), url):
        page.goto(address)
        expect(page.locator("tbody tr")).to_have_count(2)
        page.get_by_label("Search runs").fill("zürich BULB")
        expect(page.locator("tbody tr")).to_have_text([re.compile("is closed.*failed")])
    page.get_by_role("link", name="stock").click()
    expect(page.locator(".reason")).to_have_text([re.compile("failed: .*is closed")] * 2)


def test_a_second_import_adds_to_the_first_and_no_secret_is_shown(shop, viewer, page):
    def span(name, start, text):
        given = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": text}
        attributes = [{"key": k, "value": {"stringValue": v}} for k, v in given.items()]
        times = {"startTimeUnixNano": start, "endTimeUnixNano": start + 1}
        return {"traceId": "t", "spanId": name, "name": name, "attributes": attributes, **times}

    secret = json.dumps({"user": "ada", "id": 2**53 + 1, "password": "hunter2"})
    texts = {"plain": secret, "nested": json.dumps([{"arguments": secret}]), "cut": secret[:-3]}
    for start, (name, text) in enumerate(texts.items()):
        spans = [span(name, start * 10**9, text)]
        Path("t.json").write_text(
            json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
        )
        (key,) = import_otlp("t.json", "runs", capture_content=True)
    import_otlp("t.json", "runs")
    assert "hunter" not in "".join(file.read_text() for file in Path("runs").iterdir())
    page.goto(f"{viewer().url}#/runs/{key}")
    for name in texts:
        page.get_by_role("option", name=name).click()
        details = page.get_by_label("Call details")
        expect(details).to_contain_text(re.compile(rf"^{name}.*ada.*{2**53 + 1}.*\*\*\*", re.S))


def test_a_live_page_keeps_its_place(shop, viewer, page):
    ctx = shop.context("long")

    @shop.registry.tool
    def tell(ctx: aa.ToolContext) -> str:
        """Say much."""
        ctx.progress(1, 2)
        return "line\n" * 200

    def go_on():
        shop.run_sync("echo", {"text": "more"}, ctx)
        shop.recorder.flush()

    shop.run_sync("tell", {}, ctx)
    shop.run_sync("echo", {"text": "later"})
    page.goto(viewer().url)
    page.get_by_role("link", name="tell").focus()
    go_on()
    expect(page.locator("tbody tr").last).to_contain_text("echo")
    page.keyboard.press("Enter")
    page.get_by_text("tool.progress").click()
    result = page.locator("pre", has_text="line")
    result.focus()
    result.evaluate("e => e.scrollTop = 500")
    with page.expect_response("**/spans/0"):
        go_on()
    expect(page.get_by_role("option")).to_have_count(3)
    page.evaluate("fetch(location.href).then(reply => reply.text())")
    expect(result).to_be_focused()
    assert result.evaluate("e => e.scrollTop") == 500
    expect(page.locator("details[open]")).to_have_count(1)


def test_a_double_send_sends_once_and_a_double_click_approves_one_call(shop, viewer, page):
    model = ScriptedModel([Call("refund", {"amount": 1}), Call("refund", {"amount": 2})])
    host = ChatHost(model=model, executor=shop)
    page.goto(viewer(chat=host).url + "#/chat")
    page.get_by_label("Message").fill("Refund both")
    page.get_by_role("button", name="Send").evaluate(
        "button => { button.click(); button.click(); }"
    )
    approve = page.get_by_role("button", name="Approve")
    approve.click(trial=True)
    page.locator(".approval").evaluate("""({ parentNode: cards }) => new MutationObserver(
        () => cards.querySelector(".primary")?.click()).observe(cards, { childList: true })""")
    approve.dblclick(delay=100)
    expect(page.locator(".approval pre")).to_contain_text('"amount": 2')
    expect(approve).to_be_enabled()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    assert (shop.paid, len(host.store.titles()), page.locator(".user").count()) == ([1], 1, 1)
    shop.recorder.flush()
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".bar .pill")).to_have_text("failed")


def test_a_chat_and_its_run_lead_to_their_own_request_and_follow_its_decision(shop, viewer, page):
    async def agent(message, session):
        call = aa.ToolCall(name="refund", arguments={"amount": 2})
        return (await shop.run_call(call, session.context())).status

    shop.run_call_sync(
        aa.ToolCall(name="refund", arguments={"amount": 1}), shop.context(user_id="bo")
    )
    server = viewer(chat=ChatHost(agent, executor=shop, user_id="ann"), approvals="approvals.db")
    page.goto(server.url + "#/chat")
    page.get_by_label("Message").fill("Refund me")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Review it")).to_be_visible()
    chat = page.url
    shop.recorder.flush()
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_role("listbox")).to_be_visible()
    page.get_by_role("link", name="Review it").click()
    expect(page.locator(".approval")).to_contain_text("From ann")
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_text("Denied by")).to_be_visible()
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".bar .pill")).to_have_text("denied")
    expect(page.locator(".pill.pending")).to_have_count(0)
    page.goto(chat)
    expect(page.locator(".assistant .pill")).to_have_text("refund: denied")


def test_after_a_failed_turn_every_kind_of_agent_knows_its_calls(shop, viewer, page):
    def looping(model):
        async def agent(message, session):
            said = [*session.history, aa.Message(role="user", content=message.text)]
            loop = aa.run_tool_loop(model, shop.registry, said, executor=session.executor)
            return (await loop).final.text

        return {"agent": agent}

    shop.registry.wrap(lambda: "in stock", name="look", description="Look.", effects="read")
    for options in (
        looping,
        lambda model: {"model": model},
        lambda model: {"agent": Agent("clerk", model=model, tools=shop.registry)},
    ):
        model = ScriptedModel([Call("look"), Call("echo", {"text": "sent"}), OSError(), "Done."])
        page.goto(viewer(chat=ChatHost(**options(model), executor=shop)).url + "#/chat")
        for text, reply in (("Go", "failed with OSError"), ("Again", "Done.")):
            page.get_by_label("Message").fill(text)
            page.get_by_role("button", name="Send").click()
            expect(page.get_by_text(reply)).to_be_visible()
        told = [m.content for m in model.requests[-1].messages if m.role in ("user", "tool")]
        assert told == ["Go", "in stock", "sent", "Again"]
