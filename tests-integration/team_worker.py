"""One worker of a support desk: an agent, the inbox and Slack's buttons, on a shared file."""

import asyncio
import socket
import sys
from pathlib import Path

import uvicorn
from slack_sdk import WebClient
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.approval import StateApprovalStore
from agent_adapter.audit import audit
from agent_adapter.backends.slack import SlackNotifier
from agent_adapter.server import bearer_auth, create_app
from agent_adapter.state import SQLiteStateStore
from agent_adapter.testing import Call, ScriptedModel

GROUPS = {"ray": "finance", "ann": "finance", "bob": "finance", "olga": "support"}
PEOPLE = {
    name: aa.Principal(name, frozenset({"approvals:decide"}), {"groups": [group]})
    for name, group in GROUPS.items()
}
registry = aa.Registry()


def note(name, text):
    with Path(name).open("a") as file:
        file.write(text + "\n")


@registry.tool(effects="write", approvers={"groups": ["finance"], "count": 2})
def refund(amount: int) -> str:
    """Refund an amount."""
    note("refunds", str(amount))
    return f"refunded {amount}"


def clerk(request):
    last = request.messages[-1]
    return f"Done: {last.content}" if last.role == "tool" else Call("refund", {"amount": 900})


async def main(slack_url):
    state = SQLiteStateStore("state.db")
    slack = SlackNotifier(
        WebClient("xoxb-test", base_url=slack_url),
        signing_secret="a-signing-secret",
        channel="#finance",
        users={f"U{name.upper()}": person for name, person in PEOPLE.items()},
    )
    port = aa.DeferredApproval(StateApprovalStore(state), notify=slack)
    executor = aa.Executor(registry, state=state, approval=port)
    audit(executor, folder="audit", key="k" * 32)
    agent = Agent("desk", model=ScriptedModel(clerk), tools=["refund"])

    async def chat(request):
        result = await agent.run("Refund me", executor=executor, user_id="ray", thread_id="t")
        return JSONResponse([asked.approval_id for asked in result.pending])

    inbox = create_app(
        registry,
        executor=executor,
        authenticate=bearer_auth({f"{n}-token": p for n, p in PEOPLE.items()}),
        mcp=False,
    )
    routes = [Route("/chat", chat, methods=["POST"]), Mount("/slack", slack.app(executor))]
    app = Starlette(routes=[*routes, Mount("/", inbox)])
    worker = aa.Worker(
        executor, agents=[agent], on_result=lambda c: note("answers", c.result.output)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        async with worker:
            await uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none")).serve([listener])


asyncio.run(main(sys.argv[1]))
