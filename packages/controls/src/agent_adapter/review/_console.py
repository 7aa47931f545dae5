"""Asking a person at a terminal."""

from __future__ import annotations

import getpass
import json
import sys
import threading
from typing import TextIO

from agent_adapter.approval import ApprovalDecision, ApprovalRequest, Question, as_decision
from agent_adapter.authoring import checks_types, printable
from agent_adapter.runtime import in_thread

_terminal = threading.Lock()
_QUESTION = "Approve? [y]es, [n]o, [e]dit: "


@checks_types
class ConsoleApproval:
    """Shows each request on a terminal, one at a time, and waits for an answer.

    An empty line or the end of the input denies. A reason can follow the answer: `no too much`.

    Args:
        input: Where answers come from; by default, stdin.
        output: Where requests are shown; by default, stderr.
        decided_by: The reviewer's name; by default, the login name.
    """

    def __init__(
        self, *, input: TextIO | None = None, output: TextIO | None = None, decided_by: str = ""
    ) -> None:
        self._input, self._output, self._decided_by = input, output, decided_by

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        abandoned = threading.Event()
        try:
            decision = await in_thread(self._converse, request, abandoned)
        finally:
            abandoned.set()
        return as_decision(decision, self._decided_by or login_name())

    def _converse(self, request: ApprovalRequest, abandoned: threading.Event) -> ApprovalDecision:
        with _terminal:
            if abandoned.is_set():
                return ApprovalDecision(approved=False)
            if request.question is not None:
                return self._answer(request.question)
            self._say(_described(request))
            while True:
                word, _, reason = self._ask(_QUESTION).partition(" ")
                if abandoned.is_set():
                    self._say("That call was cancelled before your answer, and did not run.\n")
                    return ApprovalDecision(approved=False)
                if (word := word.lower()) in ("y", "yes", "n", "no", ""):
                    return ApprovalDecision(approved=word.startswith("y"), reason=reason.strip())
                if word in ("e", "edit") and (changes := self._changes()) is not None:
                    return ApprovalDecision(approved=True, edited_args=request.arguments | changes)

    def _answer(self, question: Question) -> ApprovalDecision:
        schema = question.answer_schema
        fields = ", ".join(schema.get("properties", ())) or schema.get("type", "")
        self._say(f"\n{printable(question.text)}\n")
        while text := self._ask(printable(f"Answer in JSON ({fields}), or leave it empty: ")):
            try:
                answer = text if schema.get("type") == "string" else json.loads(text)
            except ValueError:
                self._say("That is not JSON.\n")
            else:
                return ApprovalDecision(approved=True, answer=answer)
        return ApprovalDecision(approved=False)

    def _changes(self) -> dict[str, object] | None:
        try:
            changes = json.loads(self._ask("The arguments to change, as one line of JSON: "))
        except ValueError:
            changes = None
        if isinstance(changes, dict):
            return changes
        self._say('That is not a JSON object, such as {"amount": 5}.\n')
        return None

    def _ask(self, question: str) -> str:
        self._say(question)
        return (self._input or sys.stdin).readline().strip()

    def _say(self, text: str) -> None:
        print(text, end="", file=self._output or sys.stderr, flush=True)


def _described(request: ApprovalRequest) -> str:
    lines = [f"Approval needed for {request.kind} {request.tool}"]
    for name, value in request.shown_arguments.items():
        lines.append(f"  {name} = {json.dumps(value, ensure_ascii=False)}")
    if who := request.caller.user_id or request.caller.principal_id:
        lines.append(f"Caller: {who}")
    if request.hint:
        lines.append(f"Why: {request.hint}")
    return "\n" + "".join(printable(line) + "\n" for line in lines)


def login_name() -> str:
    """Who a decision made on this machine is by, when no name is given."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "console"
