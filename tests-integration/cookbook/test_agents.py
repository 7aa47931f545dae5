"""The tool loop, and what it can be given."""

import pytest

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.exec import HandoffModel, LoopAgent, agent_tool, handoff
from agent_adapter.memory import MemoryScope, SQLiteMemory, memory_tools
from agent_adapter.models import OutputSchema, PartialOutput, ToolCallDelta
from agent_adapter.retrieval import Document, EmbeddingRetriever, retriever_tool
from agent_adapter.sandbox import BubblewrapSandbox, DockerSandbox, code_tool
from agent_adapter.testing import Call, ScriptedModel

COUNT = {"type": "object", "properties": {"free": {"type": "integer"}}, "required": ["free"]}


async def test_a_model_uses_tools_with_no_framework(clerk, registry, question, executor):
    result = await aa.run_tool_loop(clerk(), registry, question, executor=executor)
    assert (result.finish, result.final.text) == ("stop", "I see 4 at pier")


async def test_an_agent_is_another_agents_tool(clerk, registry, question):
    counter = LoopAgent(clerk(), registry.subset(names=["free_bikes"]), instructions="Count.")
    staff, ledger = aa.Registry(), aa.Ledger()
    manager = aa.Executor(staff, ledger=ledger)
    staff.add(agent_tool(counter, name="counter", description="Counts.", executor=manager))
    model = clerk("counter", task="the pier")
    result = await aa.run_tool_loop(model, staff, question, executor=manager)
    assert result.final.text == "I see I see 4 at pier"
    assert {"counter", "free_bikes"} <= {entry.model for entry in ledger.entries(result.run_id)}


async def test_a_handoff_gives_the_last_word_to_another_agent(clerk, registry, question, executor):
    counter, lobby = LoopAgent(clerk(), registry.subset(names=["free_bikes"])), aa.Registry()
    lobby.add(handoff(counter, name="to_counter", description="Counts.", executor=executor))
    greeter = HandoffModel(clerk("to_counter", task="the pier"), lobby)
    result = await aa.run_tool_loop(greeter, lobby, question, executor=executor)
    assert result.final.text == "I see 4 at pier"


async def test_the_answer_is_json_that_fits_a_schema(registry, question, executor):
    model = ScriptedModel([Call("free_bikes", {"dock": "pier"}), '{"free": 4}'])
    schema = OutputSchema(name="Count", json_schema=COUNT)
    result = await aa.run_tool_loop(
        model, registry, question, executor=executor, output_schema=schema
    )
    assert result.final.parsed == {"free": 4}


async def test_arguments_and_partial_answers_are_seen_as_they_stream(registry, question):
    model, events = ScriptedModel([Call("free_bikes", {"dock": "pier"}), '{"free": 4}']), []
    schema = OutputSchema(name="Count", json_schema=COUNT)
    await aa.run_tool_loop(model, registry, question, on_event=events.append, output_schema=schema)
    pieces = [event.arguments_delta for event in events if isinstance(event, ToolCallDelta)]
    assert "".join(pieces).replace(" ", "") == '{"dock":"pier"}'
    assert [event for event in events if isinstance(event, PartialOutput)][-1].value == {"free": 4}


async def test_a_users_facts_are_recalled_exported_and_erased(registry, executor):
    memory, mia = SQLiteMemory("memory.db", retention_days=30), MemoryScope(user_id="mia")
    registry.add_many(memory_tools(memory))

    async def recalled(user):
        ctx = executor.context(thread_id="later", user_id=user)
        return "tandem" in str(await executor.run("recall", {"query": "tandem"}, ctx))

    first_chat = executor.context(thread_id="first", user_id="mia")
    await executor.run("remember", {"text": "Mia rides a tandem"}, first_chat)
    assert (await recalled("mia"), await recalled("tom")) == (True, False)
    assert "Mia rides a tandem" in str(await memory.export(mia))
    await memory.delete(scope=mia)
    assert not await recalled("mia")


async def test_a_search_cites_only_the_documents_of_the_callers_scope(registry, executor):
    def embed(texts):
        return [[float("helmet" in text.lower()), 0.1] for text in texts]

    pages = [
        Document(id="bergen-kit", text="Helmets are free.", metadata={"city": "bergen"}),
        Document(id="turku-kit", text="Helmets cost 2.", metadata={"city": "turku"}),
    ]
    retriever = EmbeddingRetriever(CallableEmbedder(embed), pages, scope_key="city")
    search = retriever_tool(retriever, filters=lambda ctx: {"city": ctx.state["city"]})
    registry.add(search)
    ctx = executor.context(state={"city": "turku"})
    found = str(await executor.run(search.name, {"query": "helmet"}, ctx))
    assert ("turku-kit" in found, "cost 2" in found, "bergen" in found) == (True, True, False)


async def test_a_models_code_runs_in_a_sandbox_and_only_once_approved(registry, bubblewrap):
    in_docker = code_tool(DockerSandbox("python:3.12-slim"), timeout_s=20)
    registry.add(code_tool(BubblewrapSandbox(), timeout_s=20))
    code = {"code": "print(6 * 7)"}
    for executor in (aa.Executor(aa.Registry([in_docker])), aa.Executor(registry)):
        with pytest.raises(aa.ApprovalDenied):
            await executor.run("run_code", code)
    approving = aa.Executor(registry, approval=aa.CallbackApproval(lambda request: True))
    assert (await approving.run("run_code", code))["stdout"] == "42\n"
