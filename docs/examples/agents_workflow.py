from agent_adapter.agents import Agent, Custom, Loop, Parallel, Sequential
from agent_adapter.testing import ScriptedModel

writer = Agent("writer", model=ScriptedModel(["Socks!", "Warm wool socks."]), output_key="draft")
critic = Agent("critic", model=ScriptedModel(["Say more.", "OK"]), instructions="Judge it.")
polish = Loop("polish", [writer, critic], until=lambda output, ctx: output == "OK")

words = Custom("words", lambda _, ctx: len(ctx.state["draft"].split()))
german = Agent(
    "german", model=ScriptedModel(["Warme Wollsocken."]), instructions="Translate {state.draft}"
)

advert = Sequential("advert", [polish, Parallel("finish", [words, german])])
print(advert.run_sync("An advert for socks").output)
