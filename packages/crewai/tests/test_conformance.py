import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from agent_adapter.integrations.crewai import crewai_meter, crewai_tools
from agent_adapter.testing import Call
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
        tools=scene.tools(crewai_tools),
        cache=scene.cached,
    )
    task = Task(description=scene.prompt, expected_output="An answer.", agent=agent)
    return scene.agent(Crew(agents=[agent], tasks=[task], cache=scene.cached))


class TestCrewAI(FrameworkContract):
    name = "crewai"
    package = "crewai"
    unsupported = {"image_result": "It turns every tool result into text."}
    governs = ("tools", "agent")
    features = "`max_usage_count`, `result_as_answer`, async tools"
    own_tool = staticmethod(tool)

    def check_features(self, play):
        @tool(max_usage_count=1)
        def draw(lot: int) -> str:
            """Draw a lot."""
            return f"drew-{lot}"

        @tool(result_as_answer=True)
        async def leave() -> str:
            """Leave."""
            return "bye"

        calls = Call("draw", {"lot": 1}), Call("draw", {"lot": 2}), Call("leave")
        output, told = play([draw, leave], *calls)
        assert "drew-1" in told and "drew-2" not in told and output.raw == "bye"

    def framework_object(self):
        return Crew

    async def converse(self, scene):
        return await crew(scene).akickoff()

    def converse_sync(self, scene):
        crew(scene).kickoff()
