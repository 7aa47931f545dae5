import pytest
from pydantic import BaseModel, field_validator

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.testing import Call, Reply, ScriptedModel, WebSearch

FOUND = Reply('{"text": "found"}', search=WebSearch("news", "https://example.com/news"))


class Answer(BaseModel):
    text: str

    @field_validator("text")
    @classmethod
    def is_done(cls, text):
        if text != "done":  # so the model is asked again, and shown what it had found
            raise ValueError("say done")
        return text


@pytest.mark.parametrize("options", [{}, {"output_type": Answer}])
async def test_a_thread_that_searched_needs_approval_for_later_writes(options):
    erased, answer = [], '{"text": "done"}'

    registry = aa.Registry()

    @registry.tool(effects="destructive")
    def erase() -> None:
        """Erase everything."""
        erased.append(True)

    script = [FOUND, *[answer] * bool(options), Call("erase"), answer]
    agent = Agent("finder", model=ScriptedModel(script), tools=registry, **options)
    first = await agent.run("Look it up.")
    assert first.thread.untrusted == ("web_search",)
    await agent.run("Go on.", thread=first.thread)
    assert erased == []
