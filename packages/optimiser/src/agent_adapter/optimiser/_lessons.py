"""What earlier runs found, for the proposers of later ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from agent_adapter.errors import OptimiserError
from agent_adapter.files import read_text, write_private

from ._tree import Frozen


class Lesson(Frozen):
    """An edit that was tried: what prompted it, what came of it, and whether it was chosen."""

    id: str
    """Tells it from the other lessons."""
    domain: str
    """The host's `domain`."""
    created_at: str
    """When it was learnt, in ISO 8601."""
    cue: str
    """What prompted the edit."""
    lesson: str
    """What to learn from it."""
    evidence: str
    """What came of it."""
    confidence: Literal["low", "medium", "high"]
    """How far that can be trusted."""
    component_paths: list[str]
    """The paths that were edited."""
    run: str
    """The run of the optimiser that tried it."""
    adopted: bool
    """Whether the edit was chosen."""


class _File(Frozen):
    v: Literal[1] = 1
    lessons: list[Lesson]


class LessonsStore:
    """The lessons in one JSON file, for one writer at a time.

    Args:
        path: The file, which is created if need be.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def load(self, domain: str | None = None) -> list[Lesson]:
        """The lessons, or those of one domain, oldest first.

        Args:
            domain: Keeps those of one host's `domain`.

        Raises:
            OptimiserError: The file is damaged, or of a newer release.
        """
        if not self.path.exists():
            return []
        try:
            kept = _File.model_validate_json(read_text(self.path, error=OptimiserError)).lessons
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
            raise OptimiserError(
                f"{self.path} is damaged, or of a newer release ({cause}): "
                "mend it, or set lessons_path"
            ) from None
        return [lesson for lesson in kept if domain in (None, lesson.domain)]

    def add(self, lessons: Iterable[Lesson]) -> None:
        """Keep `lessons` too.

        Args:
            lessons: The new lessons.
        """
        kept = _File(lessons=[*self.load(), *lessons])
        write_private(self.path, kept.model_dump_json(indent=2).encode())
