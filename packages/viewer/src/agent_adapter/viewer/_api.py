"""What each request of the page does."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from agent_adapter import MissingDependency, Principal
from agent_adapter.integrations.base.serving import RequestRefused, body_as, decode_json
from agent_adapter.runs import RunFolder, RunSummary

from . import _views
from ._chat import ChatHost
from ._desk import ApprovalDesk
from ._evals import EvalFolder
from ._search import RunSearch
from ._waiting import Waiting


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Tags(_Body):
    tags: list[str]


class _Message(_Body):
    text: str = ""
    files: list[str] = []


B = TypeVar("B", bound=_Body)


def _read(body: bytes, shape: type[B]) -> B:
    return body_as(shape, decode_json(body))


def _missing(what: str) -> RequestRefused:
    return RequestRefused(f"there is no such {what}", status=404)


class Api:
    def __init__(
        self,
        folder: RunFolder,
        desk: ApprovalDesk | None,
        chat: ChatHost | None,
        evals: EvalFolder | None,
        cases_dir: Path | None,
    ) -> None:
        self._folder, self._desk, self._chat = folder, desk, chat
        self._evals, self._cases_dir = evals, cases_dir
        self._search, self._waiting = RunSearch(folder), Waiting(desk, chat)
        self._open: dict[str, Any] | None = None

    def settings(self) -> dict[str, Any]:
        has = {"approvals": self._desk, "chat": self._chat, "cases": self._cases_dir}
        return {name: part is not None for name, part in has.items()}

    def answer(
        self, who: Principal, method: str, path: list[str], query: Mapping[str, str], body: bytes
    ) -> Any:
        match method, path:
            case "GET", ["runs"]:
                return _views.listing(self._folder, self._waiting.summary)
            case "GET", ["search"]:
                return self._search.keys_with(query.get("q", "").lower().split())
            case _, ["runs", key, *rest]:
                for folder in [self._folder, *([self._evals.runs] if self._evals else [])]:
                    if (run := folder.find(key)) is not None:
                        return self._about_run(folder, run, [method, *rest], query, body)
                raise _missing("run: it was not recorded here, or has been dropped")
            case _, ["approvals" | "grants", *_] if self._desk is not None:
                return self._desk.answer(who, method, path, query, body)
            case "GET", ["evals"]:
                return [] if self._evals is None else self._evals.reports()
            case "GET", ["evals", key] if self._evals and (report := self._evals.report(key)):
                return report
            case "GET", ["chats", chat_id] if self._chat is not None:
                return self._waiting.chat(self._chat.view(chat_id))
            case _, ["chats", chat_id, "approvals", *_] if self._chat is not None:
                return self._chat.review(chat_id, who, method, path[2:], query, body)
            case _, ["chats", *rest] if self._chat is not None:
                return _about_chats(self._chat, [method, *rest], query, body)
        raise _missing("page")

    def _about_run(
        self,
        folder: RunFolder,
        run: RunSummary,
        asked: list[str],
        query: Mapping[str, str],
        body: bytes,
    ) -> Any:
        match asked:
            case ["GET"]:
                if query.get("events") == str(run.events):
                    return {"run": self._waiting.summary(run)}
                detail = self._detail(folder, run)
                bars = [
                    {k: v for k, v in span.items() if k != "events"} for span in detail["spans"]
                ]
                return detail | {"run": self._waiting.summary(run), "spans": bars}
            case ["GET", "spans", number] if number.isascii() and number.isdigit():
                for span in self._detail(folder, run)["spans"][int(number[:9]) :][:1]:
                    return span
            case ["POST", "tags"]:
                return folder.tag(run.key, _read(body, _Tags).tags)
            case ["POST", "case"] if self._cases_dir is not None:
                return self._save_case(folder, run, self._cases_dir / "cases.jsonl")
        raise _missing("part of a run")

    def _detail(self, folder: RunFolder, run: RunSummary) -> dict[str, Any]:
        known = self._open
        if known is None or (known["run"]["key"], known["run"]["events"]) != (run.key, run.events):
            known = self._open = _views.detail(folder, run)
        return known

    def _save_case(self, folder: RunFolder, run: RunSummary, path: Path) -> str:
        try:
            from agent_adapter.evals import cases_from_runs, write_cases
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("evals", "saving a case") from error
        found = cases_from_runs(folder.target, run_keys=[run.key])
        if found.skipped:
            raise RequestRefused(f"this run gives no case: {found.skipped[0].reason}")
        written, _ = write_cases(path, found.cases)
        blank = ", with no expected answer: add one there" * (found.cases[0].case.expected is None)
        return f"Saved to {path}{blank}" if written else f"Already in {path}"


def _about_chats(chat: ChatHost, asked: list[str], query: Mapping[str, str], body: bytes) -> Any:
    match asked:
        case ["GET"]:
            return chat.store.titles()
        case ["POST"]:
            return chat.store.create().id
        case ["POST", chat_id, "files"]:
            return chat.attach(chat_id, query.get("name", ""), query.get("type", ""), body)
        case ["POST", chat_id, "messages"]:
            message = _read(body, _Message)
            return chat.send(chat_id, message.text, message.files)
        case ["POST", chat_id, "stop"]:
            return chat.cancel(chat_id)
        case ["POST", chat_id, "delete"]:
            return chat.delete(chat_id)
    raise _missing("part of a chat")
