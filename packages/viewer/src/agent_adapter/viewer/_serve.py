"""Running the viewer until it is interrupted."""

from __future__ import annotations

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from agent_adapter import DeferredApproval, Executor, Principal, Registry
from agent_adapter.authoring import checks_types
from agent_adapter.chat import ChatAgent
from agent_adapter.exec import runner_for
from agent_adapter.models import LLMPort
from agent_adapter.runs import DEFAULT_FOLDER, record
from agent_adapter.state import StateLike

from ._chat import ChatHost
from ._desk import ApprovalDesk
from ._server import ViewerServer, make_server

if TYPE_CHECKING:
    from agent_adapter.memory import GuardedMemory


@checks_types
def serve(
    agent: ChatAgent | None = None,
    *,
    model: LLMPort | None = None,
    registry: Registry | None = None,
    executor: Executor | None = None,
    folder: str | os.PathLike[str] = DEFAULT_FOLDER,
    port: int = 8780,
    open_browser: bool = True,
    system: str = "",
    max_steps: int = 8,
    turn_timeout: float = 300.0,
    approval_timeout: float = 600.0,
    reviewer: str | Principal = "local",
    chat_dir: str | os.PathLike[str] = ".agent_adapter/chats",
    stream: bool = True,
    evals: str | os.PathLike[str] = ".agent_adapter/evals",
    user_id: str = "",
    memory: GuardedMemory | None = None,
    memory_save: str = "none",
    memory_every: int = 1,
    recall_k: int = 5,
    out: TextIO | None = None,
    capture_content: bool = False,
    state: StateLike | None = None,
) -> None:
    """Chat with an agent in the viewer, until Ctrl-C. Its calls are approved in the page.

    Args:
        agent: A function of `(message, session)`.
        model: With no `agent`, the model of a tool loop. It also writes memories.
        registry: The tools; by default, the executor's.
        executor: By default, the default one.
        folder: Where each turn is recorded as a run.
        port: 0 picks a free one.
        open_browser: Open the page.
        system: The tool loop's instructions.
        max_steps: Its most model calls in a turn.
        turn_timeout: Seconds for a turn, without its waits for approval.
        approval_timeout: Seconds until an unanswered call is denied.
        reviewer: The name for decisions, or a `Principal` with `groups`.
        chat_dir: Where conversations and attachments are kept.
        stream: Stream the tool loop's replies.
        evals: The folder of saved eval reports.
        user_id: Who is chatting.
        memory: Recalled into `session.memories` in each turn.
        memory_save: "facts" or "summary" saves that to the memory.
        memory_every: After this many turns.
        recall_k: The most memories for a turn.
        out: Where the address is printed.
        capture_content: Record arguments, results and replies in the runs too.
        state: A file's path, a store's URL or a store, for the inbox and the chat's runs.
    """
    if state is not None:
        executor = runner_for(executor).derive(state=state)
    chat = ChatHost(
        agent,
        model=model,
        registry=registry,
        executor=executor,
        system=system,
        max_steps=max_steps,
        turn_timeout=turn_timeout,
        approval_timeout=approval_timeout,
        reviewer=reviewer,
        chat_dir=chat_dir,
        stream=stream,
        user_id=user_id,
        memory=memory,
        memory_save=memory_save,
        memory_every=memory_every,
        recall_k=recall_k,
    )
    server = make_server(
        Path(folder),
        port=port,
        approvals=desk_of(chat.executor, reviewer),
        chat=chat,
        evals=Path(evals),
        cases_dir=Path(chat_dir),
    )
    with record(chat.executor, folder=folder, capture_content=capture_content, source="chat"):
        run(server, "chat", open_browser, out)


def desk_of(executor: Executor, reviewer: str | Principal) -> ApprovalDesk | None:
    if not isinstance(port := executor.approval, DeferredApproval):
        return None
    return ApprovalDesk(port.store, reviewer, executor=executor)


def run(server: ViewerServer, start: str, open_browser: bool, out: TextIO | None = None) -> None:
    url = f"{server.url}#/{start}"
    with server, suppress(KeyboardInterrupt):
        print(
            f"The viewer is at {url}\nPress Ctrl-C to stop it.", file=out or sys.stdout, flush=True
        )
        if open_browser:  # a text browser would not return
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.serve_forever()
