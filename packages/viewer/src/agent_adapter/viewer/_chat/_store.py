"""Conversations and their attachments, on disk."""

from __future__ import annotations

import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from agent_adapter import Message
from agent_adapter.authoring import to_jsonable
from agent_adapter.chat import Attachment
from agent_adapter.files import write_private
from agent_adapter.integrations.base.serving import RequestRefused

_ID = re.compile(r"[0-9a-f]{16}")
_MAX_LISTED = 100


class Said(BaseModel):
    """A message as the page shows it."""

    role: Literal["user", "assistant"]
    text: str = ""
    files: list[str] = Field(default_factory=list)
    calls: list[dict[str, str]] = Field(default_factory=list)
    error: str = ""
    run: str = ""


class Conversation(BaseModel):
    v: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    user_id: str = ""
    updated: float = Field(default_factory=time.time)
    said: list[Said] = Field(default_factory=list)
    history: list[Message] = Field(default_factory=list)
    state: dict[str, Any] = Field(default_factory=dict)


class ChatStore:
    def __init__(self, folder: Path, user_id: str) -> None:
        self._folder, self._user_id = folder, user_id

    def create(self) -> Conversation:
        self.save(conversation := Conversation(user_id=self._user_id))
        return conversation

    def save(self, conversation: Conversation) -> None:
        conversation.updated = time.time()
        plain = conversation.model_copy(update={"state": to_jsonable(conversation.state)})
        write_private(self._folder / f"{conversation.id}.json", plain.model_dump_json().encode())

    def load(self, chat_id: str) -> Conversation:
        with suppress(OSError, ValidationError):
            if _ID.fullmatch(chat_id):
                found = Conversation.model_validate_json(
                    (self._folder / f"{chat_id}.json").read_bytes()
                )
                if (found.id, found.user_id) == (chat_id, self._user_id):
                    return found
        raise RequestRefused("there is no such chat, or it is of a newer release", status=404)

    def titles(self) -> list[dict[str, Any]]:
        files, found = sorted(self._folder.glob("*.json"), key=lambda f: -f.stat().st_mtime), []
        for file in files[:_MAX_LISTED]:
            with suppress(RequestRefused):
                if said := self.load(file.stem).said:
                    found.append({"id": file.stem, "title": said[0].text[:80] or said[0].files[0]})
        return found

    def delete(self, chat_id: str) -> None:
        (self._folder / f"{self.load(chat_id).id}.json").unlink()
        shutil.rmtree(self._folder / chat_id, ignore_errors=True)

    def attach(self, chat_id: str, name: str, media_type: str, data: bytes) -> Attachment:
        # The user's name for it is only ever shown; of the path it gives just a plain ending.
        own, ending = secrets.token_hex(8), re.search(r"(\.[A-Za-z0-9]{1,10})?\Z", name)
        path = self._folder / self.load(chat_id).id / f"{own}{ending[0] if ending else ''}"
        write_private(path, data)
        return Attachment(name[:200] or "file", media_type, len(data), path, own)
