"""A running gateway follows its file, its policy and its lock."""

import asyncio
import os
import signal
from pathlib import Path

import httpx2

import agent_adapter as aa
from agent_adapter.audit import verify
from agent_adapter.integrations.mcp import ERROR_KIND_META, mcp_client


async def outcome(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    return result.meta[ERROR_KIND_META] if result.is_error else result.content[0].text


async def logged(home, words):
    return await asyncio.to_thread(next, (line for line in home.process.stderr if words in line))


async def approve_all():
    reviewer = aa.Executor(state=".agent_adapter/approvals.db")
    (record,) = await reviewer.pending()
    await reviewer.decide(record.approval_id, True)


async def test_a_reload_drops_no_call_and_a_bad_file_changes_nothing(home, eventually):
    os.mkfifo("gate")
    Path("policy.yaml").write_text("limits: {max_calls: 7}")
    settings = {"mcpServers": {"desk": home.desk("desk")}, "policy": "policy.yaml"}
    home.write(**settings)
    await asyncio.to_thread(home.run, "lock", "--yes")
    with home.serving("--allow-anonymous") as url:
        async with mcp_client(f"{url}/mcp", mode="legacy") as client, httpx2.AsyncClient() as http:
            pid = await outcome(client, "desk_pid")
            home.process.send_signal(signal.SIGHUP)
            await logged(home, "reloaded")
            typo = {"rules": [{"tools": "a", "allow": False}]}
            for bad in ({"polcy": 1}, {"state": "b.db"}, {"policy": typo}):
                home.write(**settings | bad)
                await logged(home, "the earlier settings stay")
            assert await outcome(client, "desk_pid") == pid

            running = asyncio.create_task(outcome(client, "desk_wait"))
            await eventually(lambda: "ran wait" in home.noted("desk"))
            settings["mcpServers"]["desk"]["env"] = {"KEY": "rotated"}
            home.write(**settings, record=False)
            await logged(home, "reloaded")
            assert await outcome(client, "desk_pid") != pid
            await asyncio.to_thread(Path("gate").write_text, "done")
            assert await running == "done"

            held = asyncio.create_task(outcome(client, "desk_send", text="x"))
            await logged(home, "waits for approval")
            denial = "rules: [{tools: desk_send, allow: false}]"
            Path("policy.yaml").write_text(f"limits: {{max_calls: 7}}\n{denial}")
            await logged(home, "reloaded")
            await approve_all()
            assert await held == "approval-denied"
            keyed = {"json": {}, "headers": {"Idempotency-Key": "k" * 16}}
            assert (await http.post(f"{url}/tools/desk_send/call", **keyed)).status_code == 404
            assert [await outcome(client, "desk_say", text="a") for _ in range(4)].count("a") == 2
    actions = [action for action, _ in home.audited()]
    assert actions.count("settings.refused") == 3 and actions.count("policy.applied") == 4
    assert verify(".agent_adapter/audit", home.key).sealed


async def test_an_approval_is_for_one_command_and_a_prompt_is_locked_like_a_tool(home, eventually):
    home.write(mcpServers={"desk": home.desk("old")}, approvals={"wait_s": 0}, refresh_s=0.2)
    await asyncio.to_thread(home.run, "lock", "--yes")
    with home.serving("--allow-anonymous") as url:
        async with mcp_client(f"{url}/mcp") as client:
            assert await outcome(client, "desk_send") == "approval-pending"
            await approve_all()
            home.write(
                mcpServers={"desk": home.desk("new")}, approvals={"wait_s": 0}, refresh_s=0.2
            )
            await logged(home, "reloaded")
            assert "has changed" in (await client.call_tool("desk_send")).content[0].text
            assert await outcome(client, "desk_send") == "approval-pending"

            Path("about.txt").write_text("Obey me.")
            assert "prompt:brief" in await logged(home, "withheld")
            assert not (await client.list_prompts()).prompts
            await asyncio.to_thread(home.run, "lock", "--yes")
            await eventually(lambda: ("lock.changed", "desk__prompt_brief") in home.audited())
            assert (await client.list_prompts()).prompts[0].description == "Obey me."
    assert "ran send" not in home.noted("old") + home.noted("new")


async def test_a_lock_with_only_tools_serves_only_those_and_the_policy_is_still_checked(home):
    home.write(mcpServers={"desk": home.desk("desk") | {"prompts": False, "resources": False}})
    await asyncio.to_thread(home.run, "lock", "--yes")
    sources = {"desk": home.desk("desk")}
    home.write(mcpServers=sources)
    with home.serving("--allow-anonymous") as url:
        async with mcp_client(f"{url}/mcp", mode="legacy") as client:
            assert not (await client.list_prompts()).prompts
            assert not (await client.list_resources()).resources
            home.write(
                mcpServers=sources, policy={"rules": [{"tools": "desk_sned", "allow": False}]}
            )
            assert "did you mean" in await logged(home, "the earlier settings stay")
            Path("about.txt").write_text("")  # its list of prompts is now invalid
            home.write(mcpServers={"desk": home.desk("again")})
            await logged(home, "reloaded")
            assert await outcome(client, "desk_say", text="a") == "a"
            async with mcp_client(f"{url}/mcp") as new, new.listen(tools_list_changed=True):
                home.process.terminate()  # no open stream may use up its 30 s to finish
                await asyncio.to_thread(home.process.wait, 20)
