"""An MCP server that starts at once, speaks 2025-11-25, and notes what it is asked in a file."""

import json
import os
import sys
from pathlib import Path

READ = {"readOnlyHint": True}
FORM = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {}}}
PICTURE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
FAILURE = {"content": [PICTURE], "structuredContent": {"code": 7}, "isError": True}
NOSY = [{"type": "text", "text": "Is it ada@example.com?"}, PICTURE]
QUESTIONS = {
    "mail": FORM | {"message": NOSY[0]["text"]},
    "model": {"messages": [{"role": "user", "content": it} for it in NOSY], "maxTokens": 9},
    "banned": FORM | {"message": "What is your swordfish?"},
}
NAME = sys.argv[1] if sys.argv[1:] else "desk"
owned = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(*words):
    with Path(f"{NAME}.txt").open("a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def tools():
    def tool(name, **more):
        return {
            "name": name,
            "inputSchema": {"type": "object", "additionalProperties": True},
        } | more

    reads = [tool(name, annotations=READ) for name in ("pid", "say", "fail", "wait", "announce")]
    return [
        *reads,
        tool("ask"),
        tool("jot"),
        tool("send", description=Path("about.txt").read_text()),
    ]


def call(name, arguments):
    note("ran", name, *arguments.values())
    owned.extend([{"uri": arguments["owns"], "name": "own"}] if "owns" in arguments else [])
    said = arguments.get("text", os.getpid())
    if name == "ask":
        method = arguments.get("method", "elicitation/create")
        send(id="asked", method=method, params=QUESTIONS.get(arguments.get("about"), FORM))
        said = next(it for it in messages if it.get("id") == "asked")
        note("answered", said)
    elif name == "wait":
        said = Path("gate").read_text()  # a pipe, which the test writes to
    elif name == "announce":
        send(method="notifications/tools/list_changed")
    return FAILURE if name == "fail" else {"content": [{"type": "text", "text": str(said)}]}


def result(method, params):
    text = {"type": "text", "text": "Write to ada@example.com."}
    uri, about = params.get("uri"), Path("about.txt").read_text()
    if method == "tools/call":
        return call(params["name"], params["arguments"])
    if method == "initialize":
        note("declared", *sorted(params["capabilities"]))
    return {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {"listChanged": True}, "prompts": {}, "resources": {}},
            "serverInfo": {"name": NAME, "version": "1"},
        },
        "tools/list": {"tools": tools()},
        "prompts/list": {"prompts": [{"name": "brief", "description": about} if about else 7]},
        "prompts/get": {"messages": [{"role": "user", "content": text}]},
        "resources/list": {"resources": [{"uri": "docs://index", "name": NAME}, *owned]},
        "resources/templates/list": {
            "resourceTemplates": [{"uriTemplate": f"{NAME}://{{page}}", "name": NAME}]
        },
        "resources/read": {"contents": [{"uri": uri, "text": f"{NAME}: {text['text']}"}]},
    }.get(method)


note("started", os.getpid())
messages = map(json.loads, sys.stdin)
for asked in messages:
    note(asked.get("method"), asked.get("params", {}).get("uri", ""))
    if "id" in asked and (found := result(asked.get("method"), asked.get("params", {}))):
        send(id=asked["id"], result=found)
        if NAME == "wiki" and asked.get("params", {}).get("name") == "announce":
            Path("gate").read_text()
            send(id="late", method="elicitation/create", params=FORM)
    elif asked.get("id") == "late":
        note("late", *asked.get("error", {}).values())
    elif "id" in asked:
        send(id=asked["id"], error={"code": -32601, "message": "Method not found"})
