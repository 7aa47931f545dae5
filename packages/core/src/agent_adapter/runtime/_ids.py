"""Ids: unguessable ones to hand out, and cheap ones for the call path."""

from __future__ import annotations

import itertools
import os
import re
import time
import uuid
from functools import lru_cache

from ._fork import reset_after_fork

RUN_LIFE_S = 90 * 86400
_CLOCKS_MAY_DIFFER_S = 86400
_MINTED_RUN = re.compile(r"run_t([0-9a-f]{8})x[0-9a-f]{21,}")


def new_id(prefix: str = "") -> str:
    """`prefix` followed by a random UUID in hex.

    Args:
        prefix: Says what sort of id it is.
    """
    return prefix + uuid.uuid4().hex


def new_run_id() -> str:
    """An unguessable id for a run that ends within 90 days, when its state leaves the store.

    The id holds that time, so a call that comes later is refused and not taken for a new run's.
    """
    return new_id(_run_prefix(int(time.time())))


def end_of_run(run_id: str) -> float | None:
    """When a run from `new_run_id` ends; None for a run that its host named.

    Args:
        run_id: The id of the run.
    """
    minted = _MINTED_RUN.fullmatch(run_id)
    return None if minted is None else int(minted[1], 16)


def ttl_of_run(run_id: str) -> float | None:
    """For how many more seconds a store must keep what it knows of a run; None is for good."""
    end = end_of_run(run_id)
    # One that a live process has kept going past its end is kept like a named one.
    left = 0.0 if end is None else end - time.time()
    return left + _CLOCKS_MAY_DIFFER_S if left > 0 else None


class _Sequence:
    def _reset(self) -> None:
        self.process = os.urandom(10).hex()
        self.numbers = itertools.count()


_sequence = _Sequence()
reset_after_fork(_sequence)


def quick_id(prefix: str) -> str:
    """An id that is unique across processes but guessable, so it never grants access.

    Args:
        prefix: Says what sort of id it is.
    """
    return f"{prefix}{_sequence.process}{next(_sequence.numbers):x}"


def quick_ids() -> tuple[str, str]:
    """A quick id for a call, and one like `new_run_id`'s for the run that it is on its own."""
    unique = f"{_sequence.process}{next(_sequence.numbers):x}"
    return "call_" + unique, _run_prefix(int(time.time())) + unique


@lru_cache(maxsize=1)
def _run_prefix(now: int) -> str:
    return f"run_t{now + RUN_LIFE_S:08x}x"
