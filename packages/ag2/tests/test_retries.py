from ag2 import Agent
from ag2.config import OpenAIConfig

import agent_adapter as aa
from agent_adapter.integrations.ag2 import ag2_tools
from agent_adapter.testing import Call, ScriptedServer


async def test_a_write_that_a_middleware_retries_runs_once():
    registry, booked = aa.Registry(), []
    registry.wrap(lambda: booked.append(1), name="book", description="Book.", effects="write")

    async def twice(call_next, event, context):
        await call_next(event, context)
        return await call_next(event, context)

    with ScriptedServer([Call("book"), "Done."]) as server:
        headers = {"connection": "close"}
        config = OpenAIConfig(
            "gpt-4o-mini", api_key="key", base_url=server.openai_url, default_headers=headers
        )
        tools = ag2_tools(registry, executor=aa.Executor(registry), middleware=[twice])
        await Agent("clerk", config=config, tools=tools).ask("Go.")
    assert booked == [1]
