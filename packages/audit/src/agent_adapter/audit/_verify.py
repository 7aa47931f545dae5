"""Checking a log, in flat memory."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

from agent_adapter.authoring import checks_types, printable
from agent_adapter.errors import ConfigError

from ._checking import ChainCheck
from ._errors import AuditLogInvalid
from ._folder import Folder, Head, Manifest, is_torn, lines_of
from ._logs import FolderLog, SharedLog, Where, opened
from ._shared import has_outlived_the_rest
from ._signing import Key, parsed, portable

MAX_PROBLEMS = 100
_ANCHOR = re.compile(r"[0-9a-f]*(/\w+:[0-9]{1,18}:[0-9a-f]{64})*")


@dataclass(frozen=True, slots=True)
class AuditVerification:
    """What a check found. `ok` means that nothing is wrong; see also `sealed`."""

    ok: bool
    """Whether nothing is wrong."""
    segments: int
    """How many files it read."""
    records: int
    """How many records they hold."""
    events: int
    """How many of those are events."""
    sealed: bool
    """Every chain ends in a seal. Otherwise only an anchor shows whether a tail was cut."""
    problems: tuple[str, ...] = ()
    """What is wrong."""
    log_id: str = ""
    """The log's id."""
    last_seq: int = -1
    """With `last_hash`, the latest record of any chain."""
    last_hash: str = ""
    """The signature of the latest record of any chain."""
    heads: Mapping[str, Head] = field(default_factory=dict, kw_only=True, repr=False, hash=False)
    """Chain -> the number and signature of its last record."""
    recovered: int = field(default=0, kw_only=True)
    """The segments that were sealed only after their writer had died."""

    @property
    def anchor(self) -> str:
        """Keep this where the log's writers cannot reach, and give it to a later `verify`."""
        heads = (f"/{chain}:{seq}:{mac}" for chain, (seq, mac) in self.heads.items())
        return self.log_id + "".join(heads)

    def summary(self) -> str:
        """The verdict on one line, and then each problem."""
        verdict = "FAILED" if not self.ok else "ok, sealed" if self.sealed else "ok, but unsealed"
        counts = f"{self.events} events in {self.records} records and {self.segments} segments"
        crashes = f"; {self.recovered} sealed after a crash" if self.recovered else ""
        return "\n  - ".join([f"audit log {verdict}: {counts}{crashes}", *self.problems])


class _Findings:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.chains: list[ChainCheck] = []
        self.is_torn = False

    def report(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(printable(problem[:500]))

    def result(self, log_id: str) -> AuditVerification:
        chains = [chain for chain in self.chains if chain.seq >= 0]
        latest = max(chains, key=lambda chain: chain.ts, default=None)
        return AuditVerification(
            ok=not self.problems,
            segments=sum(chain.segments for chain in self.chains),
            records=sum(chain.records for chain in self.chains),
            events=sum(chain.events for chain in self.chains),
            sealed=not (self.problems or self.is_torn or any(chain.is_open for chain in chains)),
            problems=tuple(self.problems),
            log_id=log_id,
            last_seq=-1 if latest is None else latest.seq,
            last_hash="" if latest is None else latest.mac,
            heads={chain.name: (chain.seq, chain.mac) for chain in chains},
            recovered=sum(chain.recovered for chain in chains),
        )


@checks_types
def verify(
    path: Where, key: str | bytes | None = None, *, anchor: str | None = None
) -> AuditVerification:
    """Check a log, which may be in use.

    Args:
        path: Its folder; or the URL, the SQLite file or the object of the store that holds it.
        key: The log's key; by default, that in `AA_AUDIT_KEY`.
        anchor: That of an earlier verification; the log must still hold all that it held then,
            so it must be younger than the log's `keep_days`.
    """
    findings, anchored = _Findings(), _read_anchor(anchor or "")
    with opened(path, key) as log:
        try:
            # In this order: whatever the manifest names has been written by then.
            found = log.chains() if isinstance(log, SharedLog) else set()
            manifest = log.manifest()
            segments = log.segments() if isinstance(log, FolderLog) else {}
        except (AuditLogInvalid, OSError) as error:
            is_there = isinstance(log, SharedLog) or log.path.is_dir()
            findings.report(str(error) if is_there else f"{path} is not an audit log's folder")
            return findings.result("")
        if anchor and anchored.log_id != manifest.log_id:
            findings.report("the anchor is of another log: this one has taken its place")
        for name in sorted({*found, *segments, *manifest.heads, *anchored.heads}):
            witnesses = ((manifest, "the manifest"), (anchored, "the anchor"))
            heads = [(known.heads[name], who) for known, who in witnesses if name in known.heads]
            expected = {seq: (mac, who) for (seq, mac), who in heads}
            check = ChainCheck(name, manifest.log_id, findings.report, expected)
            findings.chains.append(check)
            if isinstance(log, SharedLog):
                _check_shared(log, check, name in manifest.heads, findings)
            else:
                first, seq, mac = manifest.starts.get(name, (1, -1, ""))
                check.skip_to(seq, mac)
                _check_chain(
                    log,
                    check,
                    [first - 1, *(n for n in segments.get(name, ()) if n >= first)],
                    findings,
                )
    return findings.result(manifest.log_id)


def _check_shared(log: SharedLog, check: ChainCheck, has_head: bool, findings: _Findings) -> None:
    for place, line in enumerate(log.lines(check.name), 1):
        record, is_signed = parsed(line), log.key.signed(line)
        if place == 1 and record and is_signed and has_outlived_the_rest(record):
            check.skip_to(record["seq"] - 1, record["prev"])
        if problem := check.take(record, is_signed):
            findings.report(f"chain {check.name}, record {place}: {problem}")
    if check.records and not has_head:
        findings.report(f"the head of chain {check.name} is missing")
    check.finish()


def _check_chain(
    folder: Folder, check: ChainCheck, numbers: list[int], findings: _Findings
) -> None:
    """`numbers` starts with that of the segment before the first one."""
    for before, number in pairwise(numbers):
        if number != before + 1:
            findings.report(f"segment {folder.segment(check.name, before + 1).name} is missing")
        path, is_last, place = folder.segment(check.name, number), number == numbers[-1], 0
        try:
            for place, line in enumerate(lines_of(path), 1):
                if is_last and is_torn(line) and (check.is_open or place == 1):
                    findings.is_torn = True  # by a crash, or because it is being written now
                    break
                if problem := check.take(parsed(line), folder.key.signed(line)):
                    findings.report(f"{path.name}, line {place}: {problem}")
        except OSError as error:
            findings.report(f"cannot read {path.name}: {error.strerror}")
        findings.is_torn |= not place
        if not is_last and (check.is_open or not place):
            findings.report(f"{path.name} does not end in its seal")
    check.finish()


@checks_types
def verify_records(
    records: Iterable[Mapping[str, Any]], key: str | bytes | None = None
) -> AuditVerification:
    """Check the records of `CallableAuditStore`s, in the order of their arrival.

    Each store's stream is checked apart, so a stream that is missing whole goes unnoticed.

    Args:
        records: What the store's function was given.
        key: The log's key; by default, the one in `AA_AUDIT_KEY`.
    """
    signer, findings = Key(key), _Findings()
    stream = partial(ChainCheck, report=findings.report)
    streams: dict[tuple[str, str], ChainCheck] = {}
    for place, record in enumerate(records, 1):
        is_signed = _is_signed(signer, record)
        names = (str(record.get("chain")), str(record.get("log"))) if _is_record(record) else None
        if names is None or (names not in streams and not is_signed):
            findings.report(f"record {place}: it was edited, or was not signed with this key")
            continue
        if names not in streams:
            findings.chains.append(streams.setdefault(names, stream(*names)))
        if problem := streams[names].take(record, is_signed):
            findings.report(f"record {place}: {problem}")
    return findings.result(findings.chains[0].log_id if findings.chains else "")


def _is_record(record: object) -> bool:
    return isinstance(record, Mapping)


def _is_signed(key: Key, record: Mapping[str, Any]) -> bool:
    try:
        body = portable({name: value for name, value in record.items() if name != "mac"})
        return bool(key.sign(body)[1] == record.get("mac"))
    except (AttributeError, RecursionError, TypeError, ValueError):
        return False


def _read_anchor(anchor: str) -> Manifest:
    if not isinstance(anchor, str) or not _ANCHOR.fullmatch(anchor.strip()):
        raise ConfigError("anchor must be the whole `anchor` of an earlier verification")
    log_id, *heads = anchor.strip().split("/")
    parts = (head.split(":") for head in heads)
    return Manifest(log_id, {chain: (int(seq), mac) for chain, seq, mac in parts})
