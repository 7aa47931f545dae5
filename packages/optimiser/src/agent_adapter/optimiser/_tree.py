"""The editable texts of an agent, and what an edit may do to them."""

from __future__ import annotations

import difflib
import io
import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from agent_adapter.schema import SchemaValidator

DEFAULT_MAX_CHARS = 8000
_PATH = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Edit(Frozen):
    """A change to one text."""

    path: str
    """Which text."""
    content: str | None
    """Its whole new content, or None to delete it."""
    reason: str
    """The evidence for the change."""


class HarnessTree(Frozen):
    """The texts that the optimiser can edit."""

    files: dict[str, str]
    """Each text by its path. A path's first part is its kind, such as `prompt` or `tools`."""

    @field_validator("files")
    @classmethod
    def _can_be_files(cls, files: dict[str, str]) -> dict[str, str]:
        for path in files:
            if not _PATH.fullmatch(path) or any(other.startswith(f"{path}/") for other in files):
                raise ValueError(f"{path!r} is no path for a file, such as prompt/system")
        return files

    def __getitem__(self, path: str) -> str:
        return self.files[path]

    def get(self, path: str, default: str = "") -> str:
        """The text at `path`, or `default`.

        Args:
            path: Which text.
            default: What to return if there is none.
        """
        return self.files.get(path, default)

    def edited(self, edits: Iterable[Edit]) -> HarnessTree:
        """A tree with `edits` made.

        Args:
            edits: The changes.
        """
        changed = self.files | {edit.path: edit.content for edit in edits}
        return HarnessTree(files={path: text for path, text in changed.items() if text is not None})

    def diff(self, other: HarnessTree) -> str:
        """A patch from this tree's files to those of `other`, which `git apply` takes.

        Args:
            other: The tree after some edits.
        """
        lines: list[str] = []
        for path in sorted({*self.files, *other.files}):
            sides = [tree.files.get(path) for tree in (self, other)]
            old, new = ([] if t is None else io.StringIO(f"{t}\n", "\n").readlines() for t in sides)
            name = path + "\t" * (" " in path)
            was, now = (
                "/dev/null" if t is None else f"{s}/{name}"
                for s, t in zip("ab", sides, strict=True)
            )
            lines += difflib.unified_diff(old, new, was, now)
        return "".join(lines)


class SurfaceCaps(Frozen):
    """What edits may touch."""

    max_chars: dict[str, int]
    """The most characters of a text, by a glob of its path."""
    kinds: frozenset[str]
    """The kinds of path that may be edited."""
    hook_schemas: dict[str, dict[str, Any]] = {}
    """The JSON Schema of each hook's config, by the hook's name."""

    def problems(self, edit: Edit) -> Iterator[str]:
        """Why `edit` is not allowed.

        Args:
            edit: A proposed change.
        """
        kind, _, name = edit.path.partition("/")
        caps = [cap for glob, cap in self.max_chars.items() if fnmatchcase(edit.path, glob)]
        if kind not in self.kinds:
            yield f"{edit.path} is of no kind that can be edited: {sorted(self.kinds)}"
        elif len(edit.content or "") > (cap := min(caps, default=DEFAULT_MAX_CHARS)):
            yield f"{edit.path} may have {cap} characters"
        elif kind == "hooks" and (schema := self.hook_schemas.get(name)) is not None:
            try:
                faults = SchemaValidator(schema).errors(json.loads(edit.content or ""))
            except ValueError:
                faults = [{"field": "", "message": "must be JSON"}]
            yield from (f"{edit.path}: {fault['field']} {fault['message']}" for fault in faults)
