"""Check that OpenAIModel makes a real tool call on both APIs, streamed and not.

python scripts/local_model/serve.py -- python scripts/local_model/check.py {base_url}
"""

import asyncio
import sys

import agent_adapter as aa
from agent_adapter.models import OpenAIModel, StreamDone

WEATHER = aa.ToolDef(
    name="get_weather",
    description="Get the weather in a city.",
    parameters={"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
ASK = aa.Message(role="user", content="What is the weather in Oslo?")


async def reply_to(model: OpenAIModel, request: aa.LLMRequest, streamed: bool) -> aa.LLMResponse:
    if not streamed:
        return await model.generate(request)
    (done,) = [event async for event in model.stream(request) if isinstance(event, StreamDone)]
    return done.response


async def check(model: OpenAIModel, streamed: bool) -> None:
    request = aa.LLMRequest(messages=(ASK,), tools=(WEATHER,), tool_choice="required")
    first = await reply_to(model, request, streamed)
    calls = [(call.name, call.arguments) for call in first.tool_calls]
    if calls != [("get_weather", {"city": "Oslo"})] or not first.usage.output_tokens:
        sys.exit(f"{model.api}: expected one call for Oslo and its usage, got {first!r}")
    result = aa.Message(role="tool", content="Oslo: 21 C", tool_call_id=first.tool_calls[0].id)
    request = aa.LLMRequest(messages=(ASK, first.message, result), tools=(WEATHER,))
    answer = await reply_to(model, request, streamed)
    if "21" not in answer.text:
        sys.exit(f"{model.api}: expected the tool's result in the answer, got {answer!r}")
    print(f"{model.api}, {streamed=}: {calls} in {first.latency_ms:.0f} ms, then {answer.text!r}")


async def main(base_url: str) -> None:
    client_kwargs = {"base_url": base_url, "api_key": "unused"}
    for api in ("chat", "responses"):
        for streamed in (False, True):
            await check(OpenAIModel("smollm2", api=api, client_kwargs=client_kwargs), streamed)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
