"""Verifying and exporting a long audit log."""

import tempfile

from bench_memory import peaks_of
from harness import Row

SOURCE = """
import os
from agent_adapter.audit import AuditEntry, FileAuditStore, export_to

KEY, written = "k" * 16, 0
for total in (100_000, 1_000_000):
    store = FileAuditStore({folder!r}, key=KEY, fsync=False)
    for written in range(written + 1, total + 1):
        store.write(AuditEntry("tool.denied", written, "run", "call", dict(tool="refund")))
    store.close()
    with open(os.devnull, "w") as out:
        assert export_to(out, {folder!r}, key=KEY) == total
    print(peak_mib())
"""


async def rows():
    with tempfile.TemporaryDirectory() as folder:
        early, late = await peaks_of(SOURCE.format(folder=folder))
    work = "Peak memory to verify and export 1,000,000 audit records"
    yield Row(work, "ours on 100,000", late, early, 1.05, "MiB")
