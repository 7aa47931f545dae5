"""Ids: unguessable ones to hand out, and cheap ones for the call path."""

from __future__ import annotations

import itertools
import os
import uuid

from ._fork import reset_after_fork


def new_id(prefix: str = "") -> str:
    """`prefix` followed by a random UUID in hex."""
    return prefix + uuid.uuid4().hex


class _Sequence:
    def _reset(self) -> None:
        self.process = os.urandom(10).hex()
        self.numbers = itertools.count()


_sequence = _Sequence()
reset_after_fork(_sequence)


def quick_id(prefix: str) -> str:
    """An id that is unique across processes but guessable, so it never grants access."""
    return f"{prefix}{_sequence.process}{next(_sequence.numbers):x}"
