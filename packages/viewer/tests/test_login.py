import socket
import urllib.request
from contextlib import closing
from urllib.error import HTTPError

import pytest

import agent_adapter as aa
from agent_adapter.errors import Forbidden
from agent_adapter.viewer import ApprovalDesk

pytest.importorskip("agent_adapter.server")

APP = """
from agent_adapter.server import SignIn

url = "https://viewer.example.com"
sign_in = SignIn("https://login.example.com", url=url, client_id="web", approver_groups="leads")
"""


def test_with_sign_in_the_viewer_wants_a_session_and_its_own_host(python, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    main = "import runpy; runpy.run_module('agent_adapter', run_name='__main__')"
    viewer = python(main, "ui", "--sign-in=app:sign_in", f"--port={port}", "--no-browser")
    assert viewer.stdout.readline() == "The viewer is at https://viewer.example.com/#/runs\n"
    for host, status in [("viewer.example.com", 401), ("other.example.com", 421)]:
        asked = urllib.request.Request(f"http://127.0.0.1:{port}/api/runs", headers={"Host": host})
        with pytest.raises(HTTPError) as refused:
            urllib.request.urlopen(asked)
        with refused.value:
            assert refused.value.code == status


def test_an_approver_who_has_signed_in_answers_no_one_elses_question(tmp_path):
    registry = aa.Registry()

    @registry.tool(asks=True)
    async def book(ctx: aa.ToolContext) -> str:
        """Book a seat."""
        return await ctx.ask("Which seat?", str)

    executor = aa.Executor(registry, state=tmp_path / "state.db")
    with pytest.raises(aa.ApprovalPending) as parked:
        executor.run_sync("book", ctx=executor.context(user_id="ann"))
    rita = aa.Principal("rita", frozenset({"approvals:decide"}))
    path = ["approvals", parked.value.approval_id, "decision"]
    answer = ("POST", path, {}, b'{"approved": true, "answer": "1A"}')
    with closing(ApprovalDesk(tmp_path / "state.db", "local")) as desk:
        with pytest.raises(Forbidden, match="only the caller"):
            desk.answer(rita, *answer)
        desk.answer(aa.Principal("ann"), *answer)
    assert executor.resume_sync(parked.value.approval_id).value == "1A"
