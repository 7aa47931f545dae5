"""Compressed and converted conversations, through the real SDKs to a server that checks them."""

import os
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.models import load_model
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer

c = pytest.importorskip("agent_adapter.context")
anthropic = pytest.importorskip("anthropic")
openai = pytest.importorskip("openai")
genai = pytest.importorskip("google.genai")

LONG = "word " * 300
CLAUDE, GEMINI = "claude-opus-5-5", "gemini-3-pro-preview"


def policy(*steps, to=1, **options):
    return c.CompressionPolicy(shrink_to_tokens=to, steps=steps, on_step_error="raise", **options)


def shrinking():
    return policy(c.ShrinkToolResults(older_than_turns=1, bigger_than_tokens=50))


def every_cut(size):
    yield shrinking()
    yield policy(c.CutLongMessages(max_tokens_per_message=20))
    for cut in range(size):
        yield policy(c.RemoveOldMessages(keep_first=0, keep_last=cut))
        yield policy(c.MyOwnStep(lambda m, cut=cut: m[:cut] + m[cut + 1 :]))


@pytest.fixture(scope="module")
def running():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def server(running):
    running.play(lambda _: Reply(LONG, [Call("find"), Call("find")], reasoning="Hmm"))
    return running


def test_claude_accepts_thinking_after_an_earlier_result_is_shrunk(server):
    with anthropic.Anthropic(base_url=server.url, api_key="k") as client:

        def ask(messages):
            return client.messages.create(model=CLAUDE, max_tokens=99, messages=messages).content

        history = [{"role": "user", "content": "Find it"}]
        for _ in range(2):
            blocks = ask(history)
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": LONG} for b in blocks[2:]
            ]
            history += [
                {"role": "assistant", "content": blocks},
                {"role": "user", "content": results},
            ]
        smaller, _ = c.compress_for_sync(history, shrinking())
        with pytest.raises(anthropic.BadRequestError, match="different conversation"):
            ask([*smaller[:3], *history[3:]])
        assert smaller[1] is history[1]
        for rules in every_cut(len(history)):
            assert ask(c.compress_for_sync(history, rules)[0])


def test_a_responses_call_keeps_its_reasoning(server):
    with openai.OpenAI(base_url=server.openai_url, api_key="k") as client:

        def ask(items):
            return client.responses.create(model="gpt-5", input=items).output

        history = [{"role": "user", "content": "Find it"}]
        for _ in range(2):
            items = ask(history)
            history += items
            history += [
                {"type": "function_call_output", "call_id": item.call_id, "output": LONG}
                for item in items[2:]
            ]
        with pytest.raises(openai.BadRequestError, match="reasoning"):
            ask(history[:1] + history[2:])
        for rules in every_cut(len(history)):
            assert ask(c.compress_for_sync(history, rules)[0])


def gemini_client(server):
    return genai.Client(api_key="k", http_options={"base_url": server.url})


def test_gemini_keeps_its_signatures(server):
    types = genai.types
    with gemini_client(server) as client:

        def ask(contents):
            reply = client.models.generate_content(model=GEMINI, contents=contents)
            return reply.candidates[0].content

        history = [types.UserContent("Find it")]
        for _ in range(2):
            result = types.Part.from_function_response(name="find", response={"rows": [LONG]})
            history += [ask(history), types.Content(role="user", parts=[result, result])]
        for rules in every_cut(len(history)):
            smaller, _ = c.compress_for_sync(history, rules)
            assert all(isinstance(content, types.Content) for content in smaller)
            assert ask(smaller)


def test_a_conversation_moves_through_every_provider(server):
    chat = [{"role": "user", "content": "Find it"}]
    with openai.OpenAI(base_url=server.openai_url, api_key="k") as client:
        reply = client.chat.completions.create(model="gpt-5", messages=chat).choices[0].message
        chat.append(reply)
        chat += [
            {"role": "tool", "tool_call_id": t.id, "content": "Here"} for t in reply.tool_calls
        ]
        items = c.convert(chat, to="openai_responses")
        client.responses.create(model="gpt-5", input=items)
    with anthropic.Anthropic(base_url=server.url, api_key="k") as client:
        messages = c.convert(items, to="anthropic")
        client.messages.create(model=CLAUDE, max_tokens=99, messages=messages)
    with gemini_client(server) as client:
        client.models.generate_content(model=GEMINI, contents=c.convert(messages, to="gemini"))
    for request in server.requests[-3:]:
        assert [m.content for m in request.messages] == ["Find it", LONG, "Here", "Here"]


@pytest.mark.parametrize("name", ["openai:gpt-5", f"anthropic:{CLAUDE}", f"gemini:{GEMINI}"])
async def test_a_loop_stays_valid_through_compression_and_an_overflow(server, name):
    registry = aa.Registry()

    @registry.tool
    def find() -> str:
        """Find it."""
        return LONG

    turn = Reply(LONG, [Call("find")], reasoning="Hmm")
    overflow = Failure(400, "prompt is too long", code="context_length_exceeded")
    server.play([turn, turn, overflow, turn, turn, turn, turn, "Found"])
    steps = (c.CutLongMessages(max_tokens_per_message=100), c.RemoveOldMessages(keep_last=2))
    rules = policy(*steps, to=2000, if_still_too_long=policy(*steps))
    url = server.openai_url if name.startswith("openai") else server.url
    address = (
        {"http_options": {"base_url": url}} if name.startswith("gemini") else {"base_url": url}
    )
    async with aclosing(load_model(name, client_kwargs={"api_key": "k", **address})) as model:
        ask = [aa.Message(role="user", content="Find it")]
        result = await aa.run_tool_loop(model, registry, ask, compression=rules)
    assert result.final.text == "Found"
    assert c.estimate_tokens(server.requests[-1].messages) <= 2000
    assert "characters cut" in server.requests[-1].messages[1].content


def test_a_third_party_format_is_detected_and_no_other_is_loaded(tmp_path):
    example = Path(__file__).parents[1] / "docs/examples/formats_own.py"
    (tmp_path / "notes_kit.py").write_text(example.read_text())
    (info := tmp_path / "notes-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: notes\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[agent_adapter.formats]\nnotes = notes_kit:NoteFormat\nabsent = this:Format\n"
    )
    script = (
        "import sys, notes_kit\n"
        "from agent_adapter.context import convert\n"
        "assert convert([notes_kit.Note('user', 'Hi')], to='messages')[0].content == 'Hi'\n"
        "assert not {'this', 'openai', 'anthropic', 'langchain_core'} & set(sys.modules)\n"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
