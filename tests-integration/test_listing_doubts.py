"""`approvals list` shows the calls in doubt of agents' turns, each of them once."""

import asyncio
import json

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.cli import main
from agent_adapter.testing import Call, ScriptedModel


@pytest.mark.parametrize("effects", [None, "write"])
async def test_a_turns_call_is_listed_until_it_is_settled(effects, tmp_path, capsys):
    registry, state, started = aa.Registry(), str(tmp_path / "state.db"), asyncio.Event()

    @registry.tool(effects=effects)
    async def mail(to: str, password: str) -> None:
        """Send a mail."""
        started.set()
        await asyncio.Event().wait()

    def listed():
        with pytest.raises(SystemExit):
            main(["approvals", "list", "--json", "--state", state])
        return json.loads(capsys.readouterr().out)

    model = ScriptedModel([Call("mail", {"to": "ray", "password": "hunter2"}), "Sent."])
    agent = Agent("desk", model=model, tools=[mail])
    executor = aa.Executor(registry, state=state)
    turn = {"executor": executor, "thread_id": "chat", "user_id": "ann"}
    running = asyncio.create_task(agent.run("Tell Ray.", **turn))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])

    (call,) = await asyncio.to_thread(listed)
    assert (call["state"], call["tool"], call["arguments"]["to"]) == ("in-doubt", "mail", "ray")
    assert "ann" in call["caller"] and "hunter2" not in str(call)
    assert len((await agent.run("Tell Ray.", **turn)).in_doubt) == 1
    assert await asyncio.to_thread(listed) == [call]
    if effects:
        await executor.settle(call["approval_id"], value="sent")
    else:
        assert "thread 'chat'" in call["hint"]
        await agent.resume(settled={call["call_id"]: "sent"}, **turn)
    assert await asyncio.to_thread(listed) == []
