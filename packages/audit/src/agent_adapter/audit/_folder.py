"""The files of a log: each chain's segments, and the signed manifest that lists the chains."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from ._errors import AuditLogInvalid
from ._signing import FORMAT, MAX_LINE_BYTES, Key, parsed

DEFAULT_FOLDER = ".agent_adapter/audit"
MANIFEST = "manifest.json"
Head = tuple[int, str]
_SEGMENT = re.compile(r"(w[0-9]{3,})-([0-9]{6,})\.jsonl")
_LOCK_TIMEOUT_S = 30
_MAX_MANIFEST_BYTES = 16 * 1024 * 1024


@dataclass(slots=True, eq=False, repr=False)
class Manifest:
    """The signed list of a log's chains."""

    log_id: str
    heads: dict[str, Head] = field(default_factory=dict)
    """Chain -> the number and signature of its latest opening or seal."""
    starts: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    """Chain -> its first kept segment, and the number and signature of the record before it."""


class Folder:
    def __init__(self, path: str | os.PathLike[str], key: Key) -> None:
        self.path, self.key = Path(path).expanduser().absolute(), key

    def segment(self, chain: str, number: int) -> Path:
        return self.path / f"{chain}-{number:06d}.jsonl"

    def segments(self) -> dict[str, list[int]]:
        """Chain -> the numbers of its segments, in order."""
        found: dict[str, list[int]] = {}
        for file in self.path.iterdir():
            if named := _SEGMENT.fullmatch(file.name):
                found.setdefault(named[1], []).append(int(named[2]))
        return {chain: sorted(numbers) for chain, numbers in sorted(found.items())}

    def lock(self, name: str) -> FileLock:
        path = self.path / f"{name}.lock"
        return FileLock(path, timeout=_LOCK_TIMEOUT_S, mode=0o600, thread_local=False)

    def manifest(self) -> Manifest:
        try:
            with (self.path / MANIFEST).open("rb") as file:
                line = file.read(_MAX_MANIFEST_BYTES)
        except FileNotFoundError:
            raise AuditLogInvalid(
                f"{MANIFEST} is missing: restore it, or use a new folder"
            ) from None
        record = parsed(line) or {}
        if (version := record.get("v", FORMAT)) != FORMAT:
            raise AuditLogInvalid(
                f"the log has format {version!r}, and this release reads format {FORMAT}: "
                "upgrade Agent Adapter"
            )
        if record.get("key_id", self.key.id) != self.key.id:
            raise AuditLogInvalid(
                "the log was signed with another key: a new key needs a new folder"
            )
        if not self.key.signed(line) or record.get("type") != "manifest":
            raise AuditLogInvalid(
                f"{MANIFEST} was edited or damaged: restore it, or use a new folder"
            )
        heads = {chain: (seq, mac) for chain, (seq, mac) in record["heads"].items()}
        starts = {chain: (a, b, c) for chain, (a, b, c) in record.get("starts", {}).items()}
        return Manifest(record["log"], heads, starts)

    def prepare(self) -> Manifest:
        """The manifest; in a folder with no log, a new one."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.lock("manifest"):
            if not (self.path / MANIFEST).exists() and not self.segments():
                self._save(Manifest(secrets.token_hex(16)))
            return self.manifest()

    def note_head(self, chain: str, head: Head) -> None:
        with self.lock("manifest"):
            manifest = self.manifest()
            manifest.heads[chain] = head
            self._save(manifest)

    def drop_older(self, moment: float) -> None:
        """Delete each chain's leading segments that ended before `moment`, but never its last."""
        with self.lock("manifest"):
            manifest, segments = self.manifest(), self.segments()
            starts = dict(manifest.starts)
            for chain, numbers in segments.items():
                for number in numbers[:-1]:
                    if number < (first := starts.get(chain, (1,))[0]):
                        continue
                    # Only from the signed start on, or this would cover up a deleted segment.
                    if number > first or not (seal := self._old_seal(chain, number, moment)):
                        break
                    starts[chain] = (number + 1, seal["seq"], seal["mac"])
            if starts != manifest.starts:
                self._save(Manifest(manifest.log_id, manifest.heads, starts))
        for chain, (first, _, _) in starts.items():
            for number in (number for number in segments.get(chain, ()) if number < first):
                self.segment(chain, number).unlink(missing_ok=True)

    def _old_seal(self, chain: str, number: int, moment: float) -> dict[str, Any] | None:
        """The segment's seal, if its last event is from before `moment`."""
        with self.segment(chain, number).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 2 * MAX_LINE_BYTES, 0))
            ending = file.read().splitlines(keepends=True)[-2:]
        if len(ending) < 2 or not all(map(self.key.signed, ending)):
            return None
        last, seal = (parsed(line) or {} for line in ending)
        is_sealed = seal.get("type") == "seal" and seal.get("prev") == last.get("mac")
        return seal if is_sealed and seal["chain"] == chain and last["ts"] < moment else None

    def _save(self, manifest: Manifest) -> None:
        record = {"v": FORMAT, "type": "manifest", "key_id": self.key.id, "log": manifest.log_id}
        starts = {"starts": manifest.starts} if manifest.starts else {}
        draft = self.path / f"{MANIFEST}.new"
        with open(draft, "wb", opener=private) as file:
            file.write(self.key.sign(record | {"heads": manifest.heads} | starts)[0])
            file.flush()
            os.fsync(file.fileno())
        self._sync_names()  # a segment that the manifest names must outlast a power cut
        draft.replace(self.path / MANIFEST)

    def _sync_names(self) -> None:
        if os.name == "posix":
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def lines_of(path: Path) -> Iterator[bytes]:
    """A line over the limit comes in pieces, so no file can fill the memory."""
    with path.open("rb") as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            yield line


def is_torn(line: bytes) -> bool:
    """Whether `line` is the file's last, and has no end."""
    return not line.endswith(b"\n") and len(line) <= MAX_LINE_BYTES
