import asyncio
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
from agent_adapter.evals import EvalCase, ToolLoopTarget, load_cases, run_eval_sync
from agent_adapter.evals.graders import contains
from agent_adapter.flow import Route
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.viewer import ChatHost, export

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
    page.get_by_label("Arguments").fill("{")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("not valid JSON")).to_be_visible()
    page.get_by_label("Arguments").fill('{"amount": 5, "note": ""}')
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
    expect(page.get_by_role("button", name="Send")).to_be_visible()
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
            expect(page.get_by_text("approved, ran")).to_be_visible()
            page.get_by_role("link", name="refund_order").click()
            expect(page.locator(".bar .pill")).to_have_text("ok")
            page.goto("about:blank")
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.stdout.read().count("Refunded $20.00") == 1


def test_an_evals_case_opens_its_run_and_a_run_becomes_a_case(shop, viewer, page):
    model = ScriptedModel([Call("echo", {"text": MARKUP}), MARKUP])
    cases = [EvalCase(id=MARKUP, input="Say hi", expected="hi")]
    run_eval_sync(ToolLoopTarget(model, shop.registry), cases, [contains()], save_to="evals")
    page.goto(viewer(evals="evals", cases_dir="cases").url + "#/evals")
    page.get_by_role("link", name="tool_loop").click()
    expect(page.get_by_text("the output lacks 'hi'")).to_be_visible()
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_role("option", name="echo")).to_be_visible()
    page.get_by_role("button", name="Save as eval case").click()
    expect(page.get_by_text("Saved to")).to_be_visible()
    assert [(case.input, case.expected) for case in load_cases("cases/cases.jsonl")] == [
        ("Say hi", "hi")
    ]
