"""A caller's limits and marks follow them, whatever their client calls its conversation."""

import asyncio

import httpx2
import pytest

from agent_adapter.integrations.mcp import CALL_ID_META, ERROR_KIND_META, RUN_ID_META, mcp_client

CALLERS = ("ann", "bob", "cy", "di", "ed", "fay")
SPENT = "run-limit-exceeded"


@pytest.fixture(scope="module")
def served(new_home):
    with new_home(AGENT_ADAPTER_TOKENS=",".join(f"{name}={name}" for name in CALLERS)) as home:
        mail = home.desk("mail") | {"tools": "say", "tags": "untrusted"}
        asks_first = {"tools": {"fail": {"approval_mode": "prompt"}}}
        once = "len(calls('desk_pid', per='thread')) > 0"
        home.settings = {
            "mcpServers": {"desk": home.desk("desk") | asks_first, "mail": mail},
            "approvals": {"wait_s": 0, "leave_to_policy": "desk_jot"},
            "policy": {
                "limits": {"max_calls": 3},
                "rules": [{"tools": "desk_pid", "when": once, "allow": False}],
            },
        }
        home.write(**home.settings)
        home.run("lock", "--yes")
        with home.serving() as home.url:
            yield home


async def rest(home, caller, tool, **ids):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {caller}"}) as http:
        answer = await http.post(f"{home.url}/tools/{tool}/call", json=ids)
    return answer.json().get("kind", answer.status_code)


async def mcp(home, caller, tool, run, call=""):
    async with mcp_client(f"{home.url}/mcp", headers={"Authorization": f"Bearer {caller}"}) as it:
        meta = {RUN_ID_META: run, CALL_ID_META: call}
        result = await it.call_tool(tool, {"text": caller}, meta=meta)
    return result.meta.get(ERROR_KIND_META, 200)


async def test_a_new_name_gives_no_new_allowance(served):
    said = [await rest(served, "ann", "desk_say", run_id=f"r{number}") for number in range(4)]
    assert said == [200, 200, 200, SPENT] and await mcp(served, "ann", "desk_say", "new") == SPENT
    said = [await rest(served, "bob", "desk_pid", thread_id=name) for name in ("t1", "t2")]
    assert said == [200, "approval-denied"]


async def test_a_new_name_drops_no_mark(served):
    assert await rest(served, "cy", "mail_say", run_id="first") == 200
    assert await rest(served, "cy", "desk_jot", run_id="second") in (202, "approval-pending")
    assert await mcp(served, "cy", "desk_jot", "third") == "approval-pending"


async def test_a_read_that_its_client_would_ask_about_needs_approval(served):
    assert await mcp(served, "fay", "desk_fail", "") == "approval-pending"


async def test_two_conversations_that_use_one_call_id_make_two_calls(served):
    for run in ("first", "second", "second"):
        assert await mcp(served, "di", "desk_jot", run, "call_0") == 200
    assert served.noted("desk").count("ran jot di") == 2


async def test_a_named_run_is_the_same_one_over_mcp_and_rest(served, eventually):
    served.write(**served.settings, named_runs=True)
    await eventually(lambda: served.audited().count(("settings.loaded", None)) == 2)
    await asyncio.gather(*(rest(served, "ed", "desk_say", run_id="chat") for _ in range(3)))
    assert [await mcp(served, "ed", "desk_say", run) for run in ("chat", "new")] == [SPENT, 200]
