"""Following a chain, record by record."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ._chain import EVENT, OPEN, SEAL
from ._signing import FORMAT


class ChainCheck:
    """After a fault it goes on from the faulty record, so one edit is one problem.

    Args:
        name: The chain.
        log_id: The log that it belongs to.
        report: Gets each problem.
        expected: A record's number -> the signature that someone knows it had, and who.
    """

    def __init__(
        self,
        name: str,
        log_id: str,
        report: Callable[[str], None],
        expected: Mapping[int, tuple[str, str]] | None = None,
    ) -> None:
        self.name, self.log_id = name, log_id
        self.seq, self.mac, self.ts = -1, "", 0.0
        self.is_open = False
        self.records = self.events = self.segments = self.recovered = 0
        self._report, self._expected = report, dict(expected or {})

    def take(self, record: Mapping[str, Any] | None, is_signed: bool) -> str:
        """Move on to `record`, and say what is wrong with it, if anything."""
        self.records += 1
        if record is None or not is_signed:
            if record is not None and record.get("seq") == self.seq + 1:
                self._move_to(record)
            version = FORMAT if record is None else record.get("v", FORMAT)
            if version != FORMAT:
                return f"it has format {version!r}, which this release does not read"
            return "it was edited, or was not signed with this key"
        if (record.get("log"), record.get("chain")) != (self.log_id, self.name):
            return "it belongs to another log or chain"
        problem, wanted = "", self.seq + 1
        if record["seq"] != wanted:
            fault = "missing or moved" if record["seq"] > wanted else "repeated or moved"
            problem = f"it is record {record['seq']}, not {wanted}: records are {fault}"
        elif record["prev"] != self.mac:
            problem = "it does not follow the record before it"
        self._move_to(record)
        self.ts = record["ts"]
        if (known := self._expected.pop(self.seq, None)) and known[0] != self.mac:
            return f"it is not the record that {known[1]} knows: the log was rolled back"
        return problem

    def skip_to(self, seq: int, mac: str) -> None:
        """Begin after this record, since it and those before it were past their time."""
        self.seq, self.mac = seq, mac
        self._expected = {n: known for n, known in self._expected.items() if n > seq}

    def finish(self) -> None:
        for seq, (_, witness) in self._expected.items():
            self._report(
                f"chain {self.name} lacks record {seq}, which {witness} knows: "
                "it was cut short or rolled back"
            )

    def _move_to(self, record: Mapping[str, Any]) -> None:
        kind = record.get("type")
        self.seq, self.mac, self.is_open = record["seq"], str(record.get("mac")), kind != SEAL
        self.events += kind == EVENT
        self.segments += kind == OPEN
        self.recovered += kind == SEAL and bool(record.get("recovered"))
