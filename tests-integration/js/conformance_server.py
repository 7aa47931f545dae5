"""The tools, prompts and resources that the conformance kit asks for, on the SDK alone."""

import asyncio
import json
import socket
import warnings

import uvicorn
from mcp import MCPDeprecationWarning, MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="  # noqa: E501
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ASKING = "test_input_required_result_"


def text(said):
    return {"type": "text", "text": said}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "In."}}


def form(**properties):
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": schema}}


def choices(*values):
    return [{"const": value, "title": value.title()} for value in values]


TEXT = {"type": "string"}
NAME, ROOTS = form(name=TEXT), {"method": "roots/list", "params": {}}
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Hello")}], "maxTokens": 100},
}
CONTENT = {
    "test_simple_text": [text("Some text.")],
    "test_reconnection": [text("Some text.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://in")],
    "test_multiple_content_types": [text("Some text."), IMAGE, embedded("test://in")],
    "test_error_handling": [text("It always fails.")],
}
ROUNDS = {
    "test_sampling": [{"a": SAMPLE}],
    "test_missing_capability": [{"a": SAMPLE}],
    "test_elicitation": [{"a": NAME}],
    "test_streaming_elicitation": [{"a": NAME}],
    "test_elicitation_sep1034_defaults": [
        {
            "a": form(
                name=TEXT | {"default": "John Doe"},
                age={"type": "integer", "default": 30},
                score={"type": "number", "default": 95.5},
                status=TEXT | {"enum": ["active", "inactive", "pending"], "default": "active"},
                verified={"type": "boolean", "default": True},
            )
        }
    ],
    "test_elicitation_sep1330_enums": [
        {
            "a": form(
                untitledSingle=TEXT | {"enum": ["option1", "option2"]},
                titledSingle=TEXT | {"oneOf": choices("value1", "value2")},
                legacyEnum=TEXT | {"enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
                untitledMulti={"type": "array", "items": TEXT | {"enum": ["option1", "option2"]}},
                titledMulti={"type": "array", "items": {"anyOf": choices("value1", "value2")}},
            )
        }
    ],
    f"{ASKING}elicitation": [{"user_name": NAME}],
    f"{ASKING}sampling": [{"capital_question": SAMPLE}],
    f"{ASKING}capabilities": [{"a": SAMPLE}],
    f"{ASKING}list_roots": [{"client_roots": ROOTS}],
    f"{ASKING}request_state": [{"confirm": form(ok={"type": "boolean"})}],
    f"{ASKING}tampered_state": [{"confirm": form(ok={"type": "boolean"})}],
    f"{ASKING}multiple_inputs": [{"user_name": NAME, "greeting": SAMPLE, "client_roots": ROOTS}],
    f"{ASKING}multi_round": [{"step1": NAME}, {"step2": form(color=TEXT)}],
}
SCHEMAS = {
    "test_sampling": {"properties": {"prompt": TEXT}},
    "test_elicitation": {"properties": {"message": TEXT}},
    "test_custom_headers": {"properties": {"region": TEXT | {"x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": TEXT, "email": TEXT},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
REPORTING = ["test_tool_with_progress", "test_tool_with_logging", "test_logging_tool"]
# A new tool would be withheld until it is locked, so each of these takes one away.
SPARE = {"test_trigger_tool_change": "spare_tool", "test_trigger_prompt_change": "spare_prompt"}
tools = dict.fromkeys([*CONTENT, *ROUNDS, *SCHEMAS, *REPORTING, *SPARE, "spare_tool"])
prompts = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    f"{ASKING}prompt": [],
    "spare_prompt": [],
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Some text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
bus = InMemorySubscriptionBus()


def unanswered(ctx, params, rounds):
    step = int(params.request_state or 0)
    step += rounds[step].keys() <= (params.input_responses or {}).keys()
    if step == len(rounds):
        return None
    if SAMPLE in rounds[step].values() and ctx.session.client_capabilities.sampling is None:
        needs = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "It needs sampling.", needs)
    return {
        "resultType": "input_required",
        "inputRequests": rounds[step],
        "requestState": f"{step}",
    }


async def list_tools(ctx, params):
    def tool(name):
        schema = {"type": "object"} | SCHEMAS.get(name, {})
        return {"name": name, "description": "For the kit.", "inputSchema": schema}

    return {"tools": list(map(tool, tools))} | FRESH


async def call_tool(ctx, params):
    name = params.name
    if name in ROUNDS and (asked := unanswered(ctx, params, ROUNDS[name])):
        return asked
    for done in (0, 50, 100) if name in REPORTING else ():
        await ctx.session.report_progress(done, 100)
        await ctx.session.send_log_message("info", f"At {done}.")
        await asyncio.sleep(0.05)
    if name in SPARE:
        has_tools = "tool" in name
        (tools if has_tools else prompts).pop(SPARE[name], None)
        await bus.publish(ToolsListChanged() if has_tools else PromptsListChanged())
    content = CONTENT.get(name, [text(f"state-ok {params.input_responses}")])
    return {"content": content, "isError": "error" in name, "resultType": "complete"}


async def list_prompts(ctx, params):
    def prompt(name):
        arguments = [{"name": argument, "required": True} for argument in prompts[name]]
        return {"name": name, "description": "For the kit.", "arguments": arguments}

    return {"prompts": list(map(prompt, prompts))} | FRESH


async def get_prompt(ctx, params):
    given = params.arguments or {}
    if ASKING in params.name and (asked := unanswered(ctx, params, [{"user_context": NAME}])):
        return asked
    blocks = [IMAGE] * ("image" in params.name) + [text(f"Given {given}.")]
    blocks += [embedded(given["resourceUri"])] if "resourceUri" in given else []
    messages = [{"role": "user", "content": block} for block in blocks]
    return {"messages": messages, "resultType": "complete"}


async def list_resources(ctx, params):
    listed = [{"uri": uri, "name": uri, "description": "For the kit."} for uri in RESOURCES]
    return {"resources": listed} | FRESH


async def list_templates(ctx, params):
    return {
        "resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "t"}]
    } | FRESH


async def read_resource(ctx, params):
    uri = params.uri
    filled = {"text": json.dumps(uri.split("/"))} if uri.startswith("test://template/") else None
    if (found := RESOURCES.get(uri, filled)) is None:
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": uri})
    return {"contents": [{"uri": uri, **found}]} | FRESH


async def complete(ctx, params):
    return {"completion": {"values": ["paris"]}, "resultType": "complete"}


def main():
    server = Server(
        "conformance",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_completion=complete,
        on_subscriptions_listen=ListenHandler(bus),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    main()
