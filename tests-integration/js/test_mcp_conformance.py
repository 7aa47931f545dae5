"""The MCP conformance kit, against ordinary tools that do what its scenarios ask for."""

import asyncio
import base64
import json
import re

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolError

ours = pytest.importorskip("agent_adapter.integrations.mcp")
sdk = pytest.importorskip("mcp.server.streamable_http")

TOOL_CALLS = [
    "simple-text",
    "image",
    "audio",
    "embedded-resource",
    "mixed-content",
    "error",
    "with-progress",
]
BOTH = [
    *(f"tools-call-{name}" for name in TOOL_CALLS),
    *[
        "tools-list",
        "json-schema-2020-12",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ],
]
IN_SCOPE = {
    "2025-11-25": [
        *BOTH,
        "ping",
        "server-initialize",
        "server-session-lifecycle",
        "server-sse-polling",
    ],
    "2026-07-28": [
        *BOTH,
        *["server-stateless", "caching", "http-header-validation"],
        "http-custom-header-server-validation",
        *["tasks-lifecycle", "tasks-capability-negotiation", "tasks-dispatch-and-envelope"],
        *["tasks-wire-fields", "tasks-mrtr-input", "tasks-request-headers"],
        "tasks-request-state-removal",
    ],
}
# Single checks of those scenarios, which need what a tool here cannot do.
OUT_OF_SCOPE = {
    "sep-2549-prompts-list-caching-hints": "prompts",
    "sep-2549-resources-list-caching-hints": "resources",
    "sep-2549-resources-templates-list-caching-hints": "resources",
    "sep-2575-server-rejects-undeclared-capability": "sampling",
    "sep-2575-missing-capability-http-400": "sampling",
    "sep-2663-tasks-get-status-failed": "a tool that fails with a protocol error",
    "tasks-mrtr-partial-fulfillment": "a tool that asks two questions at once",
}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="  # noqa: E501
IMAGE = aa.Image(base64.b64decode(PIXEL), "image/png")
CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
REGION = {
    "type": "object",
    "properties": {"region": {"type": "string", "x-mcp-header": "Region"}},
    "required": ["region"],
}
VALUES = {
    "test_simple_text": "Some text.",
    "test_reconnection": "Some text.",
    "test_image_content": IMAGE,
    "test_audio_content": aa.File(b"RIFF\x04\0\0\0WAVE", "audio/wav"),
    "test_embedded_resource": aa.File(b"Some text.", "text/plain", "note.txt"),
    "test_multiple_content_types": ["Some text.", IMAGE, aa.File(b"{}", "application/json")],
}
registry = aa.Registry()


def giving(value):
    return lambda: value


for name, value in VALUES.items():
    registry.wrap(giving(value), name=name, description="Give a fixed value.")
for name, schema in {"json_schema_2020_12_tool": CONTACT, "test_custom_headers": REGION}.items():
    registry.add(aa.spec_from_schema(name, "Echo.", schema, lambda **arguments: arguments))


@registry.tool(name="test_error_handling")
def fail() -> str:
    """Fail."""
    raise ToolError("it always fails")


@registry.tool(name="test_tool_with_progress")
async def count(ctx: aa.ToolContext) -> str:
    """Report progress."""
    for done in (0, 50, 100):
        ctx.progress(done, 100)
    return "counted"


@registry.tool(name="test_trigger_tool_change")
def change() -> str:
    """Add a tool."""
    return registry.wrap(giving(""), name=f"added_{len(registry)}", description="New.").name


@registry.tool
async def greet(name: str) -> str:
    """Greet."""
    return f"Hello, {name}!"


@registry.tool
async def slow_compute(seconds: float, label: str = "") -> str:
    """Take some time."""
    await asyncio.sleep(seconds)
    return f"computed {label}"


@registry.tool
async def failing_job() -> str:
    """Fail after a while."""
    await asyncio.sleep(1)
    raise ToolError("the job failed")


@registry.tool(confirm=True)
def confirm_delete(filename: str = "") -> str:
    """Need an approval."""
    return f"deleted {filename}"


class Events(sdk.EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for id, (of, message) in enumerate(self.events, 1):
            if id > int(last_event_id) and of == stream and message is not None:
                await send_callback(sdk.EventMessage(message, str(id)))
        return stream


@pytest.mark.parametrize("revision", IN_SCOPE)
async def test_the_tool_transport_and_security_scenarios_pass(node, listening, tmp_path, revision):
    options = {"client_approval": True, "tasks": ours.TaskOptions(0.3, poll_interval_s=0.1)}
    if revision == "2025-11-25":
        options = {
            "stateless": False,
            "json_response": False,
            "event_store": Events(),
            "retry_interval": 100,
        }
    app = ours.streamable_http_app(registry, executor=aa.Executor(registry), **options)
    kit = node.modules / "@modelcontextprotocol/conformance/dist/index.js"
    async with listening(lambda _: app) as url:
        command = [kit, "server", "--url", f"{url}/mcp", "--requirements", revision, "-o", tmp_path]
        await asyncio.to_thread(node, *command, expect=1)  # it also asks for prompts and resources
    reports = {
        re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]: file.read_text()
        for file in tmp_path.glob("*/checks.json")
    }
    for scenario in IN_SCOPE[revision]:
        checks = [c for c in json.loads(reports[scenario]) if c["id"] not in OUT_OF_SCOPE]
        assert [check for check in checks if check["status"] == "FAILURE"] == []
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
    # These two would also pass if there were no such tool.
    assert "Some text." in reports["tools-call-simple-text"]
    assert "it always fails" in reports["tools-call-error"]
