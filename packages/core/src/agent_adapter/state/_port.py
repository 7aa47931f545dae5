"""The port on which everything that a guarantee rests on is kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.runtime._ids import quick_id

FORMAT = 2
"""The version of what a back end holds."""

ABSENT = ""
"""The version of a record that is not there, or has expired."""

MAX_WRITES = 12
MAX_LABELS = 4
_MAX_NAME_BYTES = 900


class Key(NamedTuple):
    """Where a record is. Both parts are short printable text; put a digest of users' text in it."""

    kind: str
    """What sort of record it is."""
    id: str
    """Which one of that sort."""


class Record(NamedTuple):
    """What a store holds under a key."""

    key: Key
    """Where the record is."""
    version: str
    """Different after every write, also when a record is deleted and made again."""
    body: Any
    """JSON data, which belongs to the reader. That of a counter is a whole number."""
    owner: str = ""
    """The caller, as `ToolContext.owner` names it."""
    labels: tuple[str, ...] = ()
    """What `find` can select it by."""
    order: str = ""
    """What `find` sorts it by."""
    expires_at: float | None = None
    """By the store's clock."""


class Page(NamedTuple):
    """Some of the records that `find` matched."""

    records: list[Record]
    """The records, in order."""
    after: str | None = None
    """Pass it to `find` for the next page; None when there is no more."""


@dataclass(frozen=True, slots=True)
class Put:
    """Store a record, if the key still has the version `expect`."""

    key: Key
    """Where the record is."""
    body: Any
    """The JSON data to store."""
    expect: str = ABSENT
    """The version that was read, or `ABSENT`."""
    _: KW_ONLY
    owner: str = ""
    """The `ToolContext.owner` whose data this is."""
    labels: tuple[str, ...] = ()
    """Short printable texts by which `find` can match it."""
    order: str = ""
    """Short ASCII text. `find` sorts by it, and then by the key's id."""
    ttl: float | None = None
    """Seconds until it expires."""
    may_shed: bool = False
    """A store that is full may drop it, provided that it refuses the key from then on."""
    version: str = field(default_factory=lambda: quick_id(""))
    """The version that the record gets, so that its writer need not read it again."""


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete a record, if the key still has the version `expect`."""

    key: Key
    """Where the record is."""
    expect: str
    """The version that was read, or `ABSENT`."""


@dataclass(frozen=True, slots=True)
class Check:
    """Change nothing, but let the commit through only if the key has the version `expect`."""

    key: Key
    """Where the record is."""
    expect: str
    """The version that was read, or `ABSENT`."""


@dataclass(frozen=True, slots=True)
class Add:
    """Add to a counter, which starts at 0, unless that takes it above `ceiling`.

    It needs no read, so writers never have to try again. A counter is exact up to 2**53.
    """

    key: Key
    """Where the record is."""
    amount: int
    """What to add, which may be negative."""
    ceiling: int | None = None
    """The most that the counter may reach; None is no limit."""
    _: KW_ONLY
    owner: str = ""
    """The caller, as `ToolContext.owner` names it."""
    ttl: float | None = None
    """Seconds from this write until it expires."""


Write = Put | Delete | Check | Add


@runtime_checkable
class StateStore(Protocol):
    """Versioned records that workers share. An expired record counts as absent everywhere."""

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        """The record under each key, in the order of `keys`, as they all were at one moment.

        Args:
            keys: The records to read.
        """

    async def commit(self, writes: Sequence[Write], /) -> bool:
        """Make all the writes, durably and once, and return True; or none, and return False.

        False means that a version or a ceiling stood in the way. After an exception, nobody knows
        which happened. There are at most `MAX_WRITES` writes, each to another key.

        Args:
            writes: Each a `Put`, a `Delete`, a `Check` or an `Add`.
        """

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        """Return the records that match every given filter, by `order` and then id.

        A page can be short or empty although more follow.

        Args:
            kind: The kind of the records.
            owner: Keeps those of this caller.
            label: Keeps those with this label.
            after: The `after` of the page before, or an `order` at which to start.
            limit: The most to return.
        """

    async def now(self) -> float:
        """The store's clock, in seconds since the epoch."""


def checked_writes(writes: Sequence[Write]) -> Sequence[Write]:
    """`writes`, if every back end could commit them.

    Args:
        writes: Those of one commit.

    Raises:
        ToolUsageError: They are too many, share a key, or have too long a key or too many labels.
    """
    if len(writes) > 1 and not len({write.key for write in writes}) == len(writes) <= MAX_WRITES:
        raise ToolUsageError(f"a commit has at most {MAX_WRITES} writes, each to another key")
    for write in writes:
        names = "".join(write.key)
        if isinstance(write, Put):
            if len(write.labels) > MAX_LABELS:
                raise ToolUsageError(f"a record has at most {MAX_LABELS} labels")
            names += write.order + "".join(write.labels)
        if not names.isprintable() or len(names.encode()) > _MAX_NAME_BYTES:
            raise ToolUsageError(
                f"a record's key, order and labels are printable, and at most {_MAX_NAME_BYTES} "
                "bytes together: use a digest of other text"
            )
    return writes


def other_format(where: str, found: object, known: int) -> ConfigError:
    """The error for data of another release.

    Args:
        where: What holds the data, for the error.
        found: The format that the data has.
        known: The format that this release reads.
    """
    return ConfigError(
        f"{where} is in format {found}, and this release reads format {known}: "
        "upgrade Agent Adapter. The data was left as it is"
    )


def cursor_of(record: Record) -> str:
    """Text that sorts as `find` does, for a page's `after`.

    Args:
        record: The last record of a page.
    """
    return f"{record.order}\x1f{record.key.id}"


def applied(write: Write, old: Record | None, now: float) -> tuple[bool, Record | None]:
    """Whether `write` may be made to the live record `old`, and what its key then holds.

    Args:
        write: One write of a commit.
        old: What its key holds, if anything.
        now: The store's time, in seconds since 1970.
    """
    if isinstance(write, Add):
        total = write.amount + (0 if old is None else old.body)
        expiry = None if write.ttl is None else now + write.ttl
        counter = Record(write.key, quick_id(""), total, write.owner, (), "", expiry)
        return write.ceiling is None or total <= write.ceiling, counter
    holds = write.expect == (ABSENT if old is None else old.version)
    if isinstance(write, Put):
        expiry = None if write.ttl is None else now + write.ttl
        return holds, Record(
            write.key, write.version, write.body, write.owner, write.labels, write.order, expiry
        )
    return holds, old if isinstance(write, Check) else None


def version_of(record: Record | None) -> str:
    """What to `expect` in a write that follows the read of `record`.

    Args:
        record: What was read, if anything.
    """
    return ABSENT if record is None else record.version
