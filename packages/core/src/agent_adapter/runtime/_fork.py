"""Resetting threads, locks and connections in the child of a fork."""

from __future__ import annotations

import os
import weakref
from typing import Protocol


class _Resettable(Protocol):
    def _reset(self) -> None: ...


_tracked: weakref.WeakSet[_Resettable] = weakref.WeakSet()


def reset_after_fork(owner: _Resettable) -> None:
    """Call `owner._reset()` now, and again in each forked child while `owner` lives.

    Args:
        owner: An object whose locks and threads a child process must make anew.
    """
    _reset(owner)
    _tracked.add(owner)


def _reset(owner: _Resettable) -> None:
    owner._reset()  # noqa: SLF001 (the owner asked for this, and keeps it from its own users)


def _reset_all() -> None:
    for owner in list(_tracked):
        _reset(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
