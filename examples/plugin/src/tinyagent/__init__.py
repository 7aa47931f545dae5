"""A whole agent framework, for the sample integration to translate to."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.request import Request, urlopen


@dataclass
class Tool:
    name: str
    description: str
    parameters: dict
    run: Callable[[str, str], str]
    """(call id, arguments as JSON) -> the text for the model."""


@dataclass
class Agent:
    url: str
    model: str
    tools: list[Tool]
    gate: Callable[[Tool, str, str], str | None] = lambda tool, call_id, arguments: None
    """Returns the text of a refusal, or None to let the call run."""
    around_model: Callable[[str, Callable[[], dict]], dict] = lambda model, send: send()

    def run(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        while True:
            reply = self.around_model(self.model, partial(self._send, messages))
            messages.append(message := reply["choices"][0]["message"])
            if not message.get("tool_calls"):
                return message["content"]
            messages += map(self._answer, message["tool_calls"])

    def _answer(self, call: dict) -> dict:
        tool = next(tool for tool in self.tools if tool.name == call["function"]["name"])
        asked = (call["id"], call["function"]["arguments"])
        text = self.gate(tool, *asked) or tool.run(*asked)
        return {"role": "tool", "tool_call_id": call["id"], "content": text}

    def _send(self, messages: list[dict]) -> dict:
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.parameters}
            for t in self.tools
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        body = json.dumps({"model": self.model, "messages": messages, "tools": tools}).encode()
        with urlopen(Request(f"{self.url}/chat/completions", body)) as response:
            return json.load(response)
