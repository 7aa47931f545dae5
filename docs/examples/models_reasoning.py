import agent_adapter as aa
from agent_adapter.models import ReasoningDelta, StreamDone
from agent_adapter.testing import Reply, ScriptedModel, WebSearch

search = WebSearch("weather in Oslo", "https://example.com/oslo")
model = ScriptedModel([Reply("It is sunny.", reasoning="Search.", search=search)])
question = aa.Message(role="user", content="How is the weather in Oslo?")


async def main() -> None:
    async for event in model.stream(aa.LLMRequest(messages=(question,), reasoning="high")):
        if isinstance(event, ReasoningDelta):
            print("thinking:", event.text)
        elif isinstance(event, StreamDone):
            reply = event.response
            for call in reply.server_tool_calls:
                print(call.name, call.arguments)
            for cited in reply.citations:
                print(reply.text[cited.start : cited.end], cited.source)


aa.run_sync(main())
