"""Errors of the things that a call depends on: stores, policies and approval ports."""

from __future__ import annotations

from ._base import AdapterError


class Unavailable(AdapterError):
    """Something that must pass a call is broken. Nobody denied the call, so it can be retried."""

    kind = "unavailable"
    retryable = True


class StoreUnavailable(Unavailable):
    """A store that the call needs is down."""


class StoreFull(StoreUnavailable):
    """A bounded store holds only records that are in use, so it has no room for another."""

    kind = "store-full"


class CallsPaused(StoreUnavailable):
    """An operator has paused the call. As in an outage, it can be made again later."""

    kind = "paused"


class StateForgotten(AdapterError):
    """What was known of a run or a call is gone, so it is refused and not taken for a new one."""

    kind = "state-forgotten"
