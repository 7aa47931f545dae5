import pytest
from crewai import LLM, Agent, Crew, Task

from agent_adapter.integrations.crewai import crewai_meter, crewai_tools
from agent_adapter.testing.frameworks import FrameworkContract

# CrewAI reads its own deprecated fields.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(function_calling_llm is )?deprecated:DeprecationWarning"
)


def crew(scene):
    # CrewAI never closes its clients, so they keep no idle connections.
    llm = LLM(
        model=f"openai/{scene.model}",
        base_url=scene.openai_url,
        api_key=scene.api_key,
        default_headers={"connection": "close"},
    )
    agent = Agent(
        role="Clerk",
        goal="Help",
        backstory="Works in a shop.",
        llm=crewai_meter(llm, scene.executor) if scene.metered else llm,
        tools=crewai_tools(scene.registry, executor=scene.executor),
        cache=scene.cached,
    )
    task = Task(description=scene.prompt, expected_output="An answer.", agent=agent)
    return Crew(agents=[agent], tasks=[task], cache=scene.cached)


class TestCrewAI(FrameworkContract):
    name = "crewai"
    package = "crewai"
    unsupported = {"image_result": "It turns every tool result into text."}

    def framework_object(self):
        return Crew

    async def converse(self, scene):
        await crew(scene).akickoff()

    def converse_sync(self, scene):
        crew(scene).kickoff()
