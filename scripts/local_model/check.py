"""Check that the ports and TextToolModel make a real tool call, streamed and not.

python scripts/local_model/serve.py -- python scripts/local_model/check.py {root_url}
"""

import asyncio
import sys

import agent_adapter as aa
from agent_adapter.models import AnthropicModel, LLMPort, OpenAIModel, StreamDone, TextToolModel

WEATHER = aa.ToolDef(
    name="get_weather",
    description="Get the weather in a city.",
    parameters={"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
ASK = aa.Message(role="user", content="What is the weather in Oslo?")


async def reply_to(model: LLMPort, request: aa.LLMRequest, streamed: bool) -> aa.LLMResponse:
    if not streamed:
        return await model.generate(request)
    (done,) = [event async for event in model.stream(request) if isinstance(event, StreamDone)]
    return done.response


async def check(name: str, model: LLMPort, streamed: bool) -> None:
    request = aa.LLMRequest(messages=(ASK,), tools=(WEATHER,), tool_choice="required")
    first = await reply_to(model, request, streamed)
    calls = [(call.name, call.arguments) for call in first.tool_calls]
    if calls != [("get_weather", {"city": "Oslo"})] or not first.usage.output_tokens:
        sys.exit(f"{name}: expected one call for Oslo and its usage, got {first!r}")
    result = aa.Message(role="tool", content="Oslo: 21 C", tool_call_id=first.tool_calls[0].id)
    request = aa.LLMRequest(messages=(ASK, first.message, result), tools=(WEATHER,))
    answer = await reply_to(model, request, streamed)
    if "21" not in answer.text:
        sys.exit(f"{name}: expected the tool's result in the answer, got {answer!r}")
    print(f"{name}, {streamed=}: {calls} in {first.latency_ms:.0f} ms, then {answer.text!r}")


async def main(root_url: str) -> None:
    root = {"base_url": root_url, "api_key": "unused"}
    v1 = {**root, "base_url": f"{root_url}/v1"}
    chat = OpenAIModel("smollm2", api="chat", client_kwargs=v1)
    models: dict[str, LLMPort] = {
        "chat": chat,
        "responses": OpenAIModel("smollm2", client_kwargs=v1),
        "anthropic": AnthropicModel("smollm2", client_kwargs=root, max_tokens=256),
        "text tools": TextToolModel(chat),
    }
    for name, model in models.items():
        for streamed in (False, True):
            await check(name, model, streamed)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
