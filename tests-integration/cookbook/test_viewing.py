"""The viewer, started as a user starts it and used in a browser."""

import json
from pathlib import Path

from playwright.sync_api import expect

from agent_adapter.viewer import import_otlp, record

UI = ("-m", "agent_adapter", "ui", "--port=0", "--no-browser")
SHOUTING = """
from agent_adapter.viewer import ChatMessage, ChatSession, serve

async def shout(message: ChatMessage, session: ChatSession) -> str:
    return message.text.upper()

if __name__ == "__main__":
    serve(agent=shout, port=0, open_browser=False)
"""
REMEMBERING = """
import agent_adapter as aa
from agent_adapter.memory import SQLiteMemory
from agent_adapter.viewer import serve

def reply(request):
    if "memory" in request.stage:
        return "- Mia rides a tandem"
    return "You do." if "Mia rides a tandem" in str(request.messages) else "Noted."

model = aa.CallableModel(reply)
if __name__ == "__main__":
    memory, quietly = SQLiteMemory("memory.db"), {"port": 0, "open_browser": False}
    serve(model=model, memory=memory, user_id="mia", memory_save="facts", **quietly)
"""


def says(page, url, text, answer):
    page.goto(url)
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".assistant")).to_contain_text(answer, timeout=30_000)
    expect(page.get_by_role("button", name="Send")).to_be_visible(timeout=30_000)


def test_a_recorded_run_is_opened_in_the_browser(executor, started, page):
    with record(executor):
        executor.run_sync("free_bikes", {"dock": "pier"}, executor.context(run_id="morning"))
    page.goto(started(*UI))
    page.get_by_role("link", name="free_bikes").click()
    expect(page.get_by_role("option", name="free_bikes")).to_be_visible()


def test_another_apps_traces_are_imported_and_searched(started, page):
    def span(number, name, status):
        ids = {"traceId": f"{number:032x}", "spanId": f"{number:016x}"}
        times = {"startTimeUnixNano": str(10**18), "endTimeUnixNano": str(10**18 + 10**9)}
        return {"name": name, "status": {"code": status}, **ids, **times}

    spans = [span(1, "restock", 1), span(2, "repair", 2)]
    traces = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    Path("traces.json").write_text(json.dumps(traces))
    assert len(import_otlp("traces.json", ".agent_adapter/runs")) == 2
    page.goto(started(*UI))
    expect(page.get_by_role("link", name="restock")).to_be_visible()
    page.get_by_role("searchbox").fill("status:failed")
    expect(page.get_by_role("link", name="restock")).to_be_hidden()
    expect(page.get_by_role("link", name="repair")).to_be_visible()


def test_a_function_is_chatted_with(started, page):
    Path("app.py").write_text(SHOUTING)
    says(page, started("app.py"), "ring the bell", "RING THE BELL")
    says(page, started(*UI, "--agent=app:shout"), "brake", "BRAKE")


def test_a_chat_recalls_what_its_user_said_in_another(started, page):
    Path("app.py").write_text(REMEMBERING)
    says(page, started("app.py"), "I ride a tandem", "Noted.")
    for user, answer in [("mia", "You do."), ("tom", "Noted.")]:
        url = started(*UI, "--model=app:model", "--memory=sqlite:memory.db", f"--user={user}")
        says(page, url, "Do I ride a tandem?", answer)
