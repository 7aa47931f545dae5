"""The commands for teams and operators: votes, answers, grants, pauses and erasure."""

import asyncio
import json

import pytest

import agent_adapter as aa
from agent_adapter.audit import read_entries
from agent_adapter.exec.checkpoints import settle_call
from agent_adapter.testing import Call, ScriptedModel

KEY = "k" * 32


@pytest.fixture
def worker(cli, tmp_path, monkeypatch):
    """`worker(tool, **arguments)` makes a call as a new process on the same state would."""
    monkeypatch.setenv("AA_STATE", str(tmp_path / "state.db"))
    registry = aa.Registry()

    async def how_many(ctx: aa.ToolContext) -> int:
        return await ctx.ask("How many?", int)

    def act(amount: int = 5) -> int:
        return amount

    registry.wrap(act, name="look", description="Look.")
    registry.wrap(act, name="refund", description="Refund.", confirm=True)
    registry.wrap(
        act, name="wire", description="Wire.", approvers={"groups": "finance", "count": 2}
    )
    registry.wrap(how_many, description="Ask.", asks=True)

    def call(tool, user="ray", **arguments):
        call.executor = executor = aa.Executor(registry, state=tmp_path / "state.db")
        ctx = executor.context("r", user_id=user)
        return executor.run_call_sync(aa.ToolCall(name=tool, arguments=arguments), ctx)

    call("look")
    return call


def test_votes_are_counted_and_an_edit_must_be_seen(cli, worker):
    waiting, vote = worker("wire").approval_id, ("--group", "finance", "--by")
    assert "cannot approve" in cli("approvals", "approve", waiting, *vote, "ray", expect=2).err
    assert "It needs 2 people" in cli("approvals", "approve", waiting, *vote, "ann").out
    edit = aa.Decision(
        approved=True, edited_args={"amount": 9}, decided_by="bob", groups=["finance"]
    )
    worker.executor.decide_sync(waiting, edit)
    assert "revision 1" in cli("approvals", "approve", waiting, *vote, "ann", expect=2).err
    shown = cli("approvals", "show", waiting, "--json").json
    assert (shown["arguments"], shown["approved_by"]) == ({"amount": 9}, ["bob"])
    cli("approvals", "approve", waiting, "--revision", 1, *vote, "ann")
    assert worker("wire").value == 9


def test_a_question_is_answered(cli, worker):
    waiting = worker("how_many").approval_id
    assert "does not fit" in cli("approvals", "answer", waiting, '"many"', expect=2).err
    cli("approvals", "answer", waiting, "3")
    assert worker("how_many").value == 3


def test_grants_and_pauses_hold_until_they_are_ended_and_are_audited(cli, worker, monkeypatch):
    monkeypatch.setenv("AA_AUDIT", "log")
    monkeypatch.setenv("AA_AUDIT_KEY", KEY)
    cli("approvals", "approve", waiting := worker("refund").approval_id, "--by", "ann")
    (grant,) = cli("grants", "add", waiting, "--up-to", "amount", "--by", "ann", "--json").json
    assert worker("refund", amount=4).ok and "amount up to 5" in cli("grants", "list").out
    cli("pause", "--caller", "ray", "--reason", "abuse")
    assert worker("refund", amount=3).error.kind == "paused" and worker("look", "eve").ok
    assert "abuse" in cli("unpause", expect=1).out
    assert "Nothing is paused" in cli("unpause", "--all").out and worker("look").ok
    cli("grants", "revoke", grant["id"])
    cli("grants", "revoke", grant["id"], expect=1)
    assert worker("refund", amount=2).status == "pending"
    logged = [entry["action"] for entry in read_entries("log", key=KEY)]
    assert logged == [
        "approval.stored",
        "grant.created",
        "calls.paused",
        "calls.unpaused",
        "grant.revoked",
    ]


def test_a_caller_is_exported_and_erased(cli, worker, tmp_path):
    worker("refund", amount=77), worker("refund", "eve")
    cli("caller", "export", "ray", "--out", "ray.json")
    (held,) = json.loads((tmp_path / "ray.json").read_text())["data"]["approval"]
    assert held["request"]["arguments"] == {"amount": 77}
    assert cli("caller", "erase", "ray", "--yes", "--json").json["counts"] == {"approval": 1}
    assert [call["caller"] for call in cli("approvals", "list", "--json").json] == ["eve"]


async def test_a_durable_runs_call_in_doubt_is_listed_until_it_is_settled(cli, tmp_path):
    registry, key, started = aa.Registry(), KEY.encode(), asyncio.Barrier(2)

    async def hang(to: str = "", password: str = "") -> None:
        await started.wait()
        await asyncio.Event().wait()

    registry.wrap(hang, name="mail", description="Mail.", effects="write")
    registry.wrap(hang, name="look", description="Look.", effects="read")
    executor = aa.Executor(registry, state=tmp_path / "state.db")
    ask = [aa.Message(role="user", content="Go.")]
    calls = {"B2": Call("mail", {"to": "ray", "password": "hunter2"}), "C3": Call("look", {})}
    for run_id, call in calls.items():
        model, ctx = ScriptedModel([call]), executor.context(run_id, user_id="ann")
        loop = aa.run_tool_loop(
            model, registry, ask, executor=executor, ctx=ctx, checkpoint_key=key
        )
        running = asyncio.create_task(loop)
        await started.wait()
        running.cancel()
        await asyncio.wait([running])

    def approvals(*arguments, **options):
        return asyncio.to_thread(cli, "approvals", *arguments, "--state", "state.db", **options)

    listed = await approvals("list", "--json")
    (call,) = listed.json
    assert call.items() >= {"state": "in-doubt", "run_id": "B2", "caller": "ann"}.items()
    assert call["arguments"]["to"] == "ray" and "hunter2" not in listed.out
    id = call["call_id"]
    assert id in (await approvals("list")).out
    assert (await approvals("list", "--status", "pending", "--json")).json == []
    assert f"settle_call('B2', {id!r}" in (await approvals("show", id)).out
    assert "settle_call(" in (await approvals("settle", id, "--rerun", expect=2)).err
    await settle_call("B2", id, value="sent", executor=executor, checkpoint_key=key)
    assert (await approvals("list", "--json")).json == []
