"""For the authors of runners, such as that of flows: steps, their journals and their cache."""

from agent_adapter._fields_of import fields_of, values_of
from agent_adapter.cache._fingerprint import fingerprint
from agent_adapter.cache._keys import CacheScope
from agent_adapter.cache._port import read, write
from agent_adapter.exec._loop.durable import stored_messages
from agent_adapter.exec._many.tasks import MAX_TASKS, run_all
from agent_adapter.exec.checkpoints._journal import Journal, StepScope
from agent_adapter.exec.checkpoints._log import (
    DEFAULT_LEASE_S,
    Durability,
    Entry,
    RunLog,
    checkpoints_on,
    is_passing,
)
from agent_adapter.exec.checkpoints._seal import (
    FORMAT_VERSION,
    checked_key,
    corrupt,
    is_signed,
    require_known_format,
    sign,
)
from agent_adapter.exec.checkpoints._store import FINISHED
from agent_adapter.hooks._dispatch import Phase
from agent_adapter.tracing._sinks import is_heard

__all__ = [
    "DEFAULT_LEASE_S",
    "FINISHED",
    "FORMAT_VERSION",
    "MAX_TASKS",
    "CacheScope",
    "Durability",
    "Entry",
    "Journal",
    "Phase",
    "RunLog",
    "StepScope",
    "checked_key",
    "checkpoints_on",
    "corrupt",
    "fields_of",
    "fingerprint",
    "is_heard",
    "is_passing",
    "is_signed",
    "read",
    "require_known_format",
    "run_all",
    "sign",
    "stored_messages",
    "values_of",
    "write",
]
