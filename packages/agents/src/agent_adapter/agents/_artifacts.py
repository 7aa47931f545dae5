"""Files that belong to a thread, and that no model sees."""

from __future__ import annotations

from agent_adapter import File, Image
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.state import Delete, Key, Write, commit_all, failing_closed

from ._records import ARTIFACT, artifact_id, checked_name, version_key
from ._store import ThreadStore


@checks_types
class Artifacts:
    """The files of one thread, by name; each save adds a version.

    Args:
        store: Holds the thread.
        thread_id: The conversation's id.
        owner: The caller, as `ToolContext.owner` names it.
    """

    def __init__(self, store: ThreadStore, thread_id: str, *, owner: str = "") -> None:
        self._store, self._thread = store, (checked_name("thread_id", thread_id), owner)

    async def save(self, file: File | Image) -> int:
        """Store `file` under its `name`, and return its version, counted from 1.

        Args:
            file: The file or image, which must have a `name`.

        Raises:
            ConfigError: It is neither an `aa.File` nor an `aa.Image`.
        """
        if not isinstance(file, File | Image):
            raise ConfigError(
                f"an artifact is an aa.File or an aa.Image, got {type(file).__name__}"
            )
        id, body = self._id(file.name), file.model_dump_json(exclude={"type"})
        records = await self._store.writing(*self._thread)

        async def add(is_retry: bool) -> tuple[list[Write], int]:
            (head,) = await records.state.get([Key(ARTIFACT, id)])
            version = head.body["version"] + 1 if head else 1
            keys = [version_key(id, version - back) for back in (0, self._store.max_snapshots)]
            left_over, oldest = await records.state.get(keys)
            writes: list[Write] = [
                records.put(ARTIFACT, id, {"name": file.name, "version": version}, head),
                records.put(*keys[0], body, left_over),
            ]
            return writes + ([Delete(oldest.key, oldest.version)] if oldest else []), version

        with failing_closed():
            return (await commit_all(records.state, [add]))[0]

    async def load(self, name: str, version: int | None = None) -> File | None:
        """Return a stored file, or None if there is none.

        Args:
            name: The name that it was saved under.
            version: Which version; by default, the latest.
        """
        id, state = self._id(name), self._store.records(*self._thread).state
        with failing_closed():
            (head,) = await state.get([Key(ARTIFACT, id)])
            wanted = head.body["version"] if head and version is None else version
            (found,) = await state.get([version_key(id, wanted)]) if head and wanted else [None]
        return found and File.model_validate_json(found.body)

    async def names(self) -> list[str]:
        """The files' names, sorted."""
        records = self._store.records(*self._thread)
        with failing_closed():
            return sorted(
                head.body["name"] for head in await records.labelled(ARTIFACT, records.key)
            )

    def _id(self, name: str) -> str:
        return artifact_id(*self._thread, checked_name("an artifact's name", name))
