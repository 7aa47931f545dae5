"""Threads and artifacts as the first release stored them: a row for each whole snapshot."""

from __future__ import annotations

import json
from typing import Any

from agent_adapter import Message
from agent_adapter.cache import digest
from agent_adapter.state import Key, OldRecord, Put, Write

from ._records import ARTIFACT, HEAD, artifact_id, body_of, snapshot_key, thread_key, version_key
from ._thread import Thread, dumped
from ._transcripts import Mark, extended

_MESSAGES_PER_PART = 20


def from_format_1(old: OldRecord) -> list[Write]:
    rows = sorted(old.rows, key=lambda row: row["version"])
    owner, thread_id, name = (rows[-1][column] for column in ("owner", "thread_id", "name"))
    key = thread_key(thread_id, owner)

    def put(where: Key, body: Any) -> Put:
        return Put(where, body, owner=owner, labels=(key,))

    if name:
        id = artifact_id(thread_id, owner, name)
        versions = [put(version_key(id, row["version"]), row["body"]) for row in rows]
        return [*versions, put(Key(ARTIFACT, id), {"name": name, "version": rows[-1]["version"]})]
    writes: list[Write] = []
    bodies, stored, mark = list[dict[str, Any]](), tuple[Message, ...](), None
    for row in rows:
        try:
            thread = Thread.model_validate_json(row["body"])
        except ValueError:
            bodies.append({**_unreadable(row), "life": key})
            continue
        if mark is None or thread.messages[: len(stored)] != stored:
            for body in bodies[-1:]:
                body["ends_transcript"] = "mark" in body
            stored, mark = (), Mark(digest([key, row["body"]]))
        for first in range(len(stored), len(thread.messages), _MESSAGES_PER_PART):
            some = thread.messages[first : first + _MESSAGES_PER_PART]
            mark, parts = extended(mark, some, owner, key, digest([mark.last, dumped(some)]))
            writes += parts
        stored = thread.messages
        bodies.append(body_of(thread, key, mark))
    for row, body in zip(rows, bodies[:-1], strict=False):
        writes.append(put(snapshot_key(key, row["version"]), {"ends_transcript": False, **body}))
    return [*writes, put(Key(HEAD, key), bodies[-1])]


def _unreadable(row: Any) -> dict[str, Any]:
    """It is kept as it was, and refused when read. Left out, its thread would seem to be new."""
    try:
        found = json.loads(row["body"])["format"]
    except (ValueError, KeyError, TypeError):
        found = 1
    known = {"id": row["thread_id"], "version": row["version"], "format": found}
    return {"thread": known, "unreadable": row["body"]}
