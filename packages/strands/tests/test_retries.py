from strands import Agent
from strands.hooks import AfterToolCallEvent
from strands.models.openai import OpenAIModel

import agent_adapter as aa
from agent_adapter.integrations.strands import strands_tools
from agent_adapter.testing import Call, ScriptedServer


async def test_a_write_that_a_hook_retries_runs_once():
    registry, booked, retries = aa.Registry(), [], [False, True]
    registry.wrap(lambda: booked.append(1), name="book", description="Book.", effects="write")

    def retry(event: AfterToolCallEvent) -> None:
        event.retry = retries.pop()

    with ScriptedServer([Call("book"), "Done."]) as server:
        client = {"base_url": server.openai_url, "api_key": "key"}
        model = OpenAIModel(client_args=client, model_id="gpt-4o-mini")
        tools = strands_tools(registry, executor=aa.Executor(registry))
        await Agent(model, tools=tools, hooks=[retry], callback_handler=None).invoke_async("Go.")
    assert (booked, retries) == ([1], [])
