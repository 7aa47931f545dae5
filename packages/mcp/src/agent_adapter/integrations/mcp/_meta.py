"""The keys that this integration puts in `_meta`, and reads from it."""

RUN_ID_META = "agent-adapter/run_id"
CALL_ID_META = "agent-adapter/call_id"
APPROVAL_ID_META = "agent-adapter/approval_id"
ERROR_KIND_META = "agent-adapter/error_kind"
TASK_ID_META = "agent-adapter/task_id"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"
