"""Files that belong to a thread, and that no model sees."""

from __future__ import annotations

from agent_adapter import File, Image
from agent_adapter.errors import ConfigError

from ._setting import SETTING
from ._store import Key, ThreadStore, checked_name


class Artifacts:
    """The files of one thread, by name; each save adds a version."""

    def __init__(self, store: ThreadStore, thread_id: str, *, owner: str = "") -> None:
        self._store, self._thread = store, Key(owner, checked_name("thread_id", thread_id))

    async def save(self, file: File | Image) -> int:
        """Store `file` under its `name`, and return its version, counted from 1."""
        if not isinstance(file, File | Image):
            raise ConfigError(
                f"an artifact is an aa.File or an aa.Image, got {type(file).__name__}"
            )
        key, body = self._key(file.name), file.model_dump_json(exclude={"type"})
        while True:  # a round is lost only to another writer's success
            rows = await self._store._rows(key, 1)
            if await self._store._append(key, version := rows[0][0] + 1 if rows else 1, body):
                return version

    async def load(self, name: str, version: int | None = None) -> File | None:
        """That version, by default the latest; None if there is none."""
        rows = await self._store._rows(self._key(name), 1, version)
        is_found = rows and version in (None, rows[0][0])
        return File.model_validate_json(rows[0][1]) if is_found else None

    async def names(self) -> list[str]:
        """The files' names, sorted."""
        return sorted(await self._store._names(*self._thread[:2]))

    def _key(self, name: str) -> Key:
        return self._thread._replace(name=checked_name("an artifact's name", name))


def artifacts() -> Artifacts:
    """For a tool or a callback: the files of the running agent's thread."""
    if (files := SETTING.get().artifacts) is None:
        raise ConfigError("artifacts() works only inside an agent's run")
    return files
