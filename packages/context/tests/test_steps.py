import json
from copy import deepcopy

import pytest

import agent_adapter as aa
from agent_adapter import context as c
from agent_adapter.errors import ConfigError, ModelError, ModelOutputInvalid
from agent_adapter.ports import EmbeddingResult
from agent_adapter.runtime import use_context
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import EventLog


def heads(messages):
    return [m.content.split()[0] for m in messages if m.content]


async def test_only_as_much_is_removed_as_the_target_needs(chat, policy):
    history = chat(6)
    target = c.estimate_tokens(history) - 10
    spare = c.CutLongMessages(max_tokens_per_message=1)
    result, report = await c.compress(history, policy(c.RemoveOldMessages(), spare, to=target))
    assert result == history[:2] + history[4:]
    assert report.steps_used == ("remove_old_messages",)
    assert (report.messages_before, report.messages_after) == (25, 23)


async def test_a_counter_that_charges_for_the_request_still_meets_the_target(chat, policy):
    rules = policy(c.RemoveOldMessages(), to=115, count_tokens=lambda m: 100 + len(m))
    _, report = await c.compress(chat(6), rules)
    assert 113 <= report.tokens_after <= 115


async def test_the_report_says_why_nothing_changed(chat, policy):
    history = chat(1)
    for rules, force, reason in [
        (policy(to=9000), False, "under_threshold"),
        (policy(to=9000), True, "under_target"),
        (policy(c.RemoveOldMessages()), False, "nothing_to_compress"),
    ]:
        result, report = await c.compress(history, rules, force=force)
        assert (result, report.skipped_reason) == (history, reason)
    assert (await c.compress([], policy(), force=True))[0] == []


@pytest.mark.parametrize(
    ("keep", "ends"), [("start", "A]"), ("end", "[Z"), ("start_and_end", "AZ")]
)
async def test_a_cut_keeps_the_chosen_end_and_fits(policy, keep, ends):
    history = [aa.Message(role="assistant", content=f"A{'x' * 4000}Z")]
    step = c.CutLongMessages(max_tokens_per_message=50, keep=keep)
    (cut,), report = await c.compress(history, policy(step))
    assert cut.content[0] + cut.content[-1] == ends
    assert 40 < report.tokens_after <= 50


async def test_the_system_prompt_is_cut_only_on_request(policy):
    history = [aa.Message(role="system", content="rule " * 500)]
    for include in (False, True):
        step = c.CutLongMessages(max_tokens_per_message=50, include_system_prompt=include)
        assert ((await c.compress(history, policy(step)))[0] != history) is include


async def test_a_repeated_round_goes_though_its_ids_differ(chat, policy):
    history = chat(2)
    call = aa.ToolCall(name="find", arguments={"order": 0}, id="again")
    history += [
        aa.Message(role="assistant", tool_calls=(call,)),
        history[3].model_copy(update={"tool_call_id": "again"}),
    ]
    result, _ = await c.compress(history, policy(c.RemoveDuplicates()))
    assert result == history[:2] + history[4:]


class Embedder:
    def __init__(self):
        self.seen = []

    async def embed(self, texts):
        self.seen += texts
        return EmbeddingResult(vectors=[("cat" in t, "dog" in t) for t in texts])


PETS = [aa.Message(role="user", content=text) for text in ("a cat", "a dog", "my cat", "cats?")]


async def test_similar_messages_go_and_no_text_is_embedded_twice(policy):
    embedder = Embedder()
    step = c.RemoveDuplicates(match="similar", scorer=c.EmbeddingScorer(embedder))
    assert (await c.compress(PETS, policy(step)))[0] == [PETS[1], PETS[3]]
    assert len(embedder.seen) == 4


async def test_the_most_relevant_stay_in_order_and_the_reranker_is_billed(policy):
    def rank(query, texts):
        scores = [float(query[:3] in text) for text in texts]
        return c.RerankResult(scores=scores, usage=aa.Usage(input_tokens=9))

    step = c.KeepMostRelevant(c.RerankerScorer(c.CallableReranker(rank)), keep_count=2)
    ctx = aa.ToolContext(run_id="r", ledger=aa.Ledger(), sink=EventLog())
    assert (await c.compress(PETS, policy(step), ctx=ctx))[0] == [PETS[0], *PETS[2:]]
    assert [(e.stage, e.input_tokens) for e in ctx.ledger.entries("r")] == [("compress", 9)]
    assert [e.type for e in ctx.sink.events] == ["llm.start", "llm.finish", "context.compressed"]


async def test_a_failing_reranker_is_a_model_error_without_its_text():
    def rank(query, texts):
        raise RuntimeError("secret")

    with use_context(aa.ToolContext(ledger=aa.Ledger())) as ctx, pytest.raises(ModelError) as info:
        await c.CallableReranker(rank).rerank("q", ["a"])
    assert "secret" not in str(info.value)
    assert [entry.ok for entry in ctx.ledger.entries()] == [False]


@pytest.mark.parametrize("scores", [[2.0], [], [float("nan")], None, ["high"]])
async def test_bad_scores_are_refused(scores):
    with pytest.raises(ModelOutputInvalid):
        await c.MyScorer(lambda query, texts: scores).score("q", ["a"])


async def test_only_its_own_run_and_owner_can_recall_a_result(chat, policy):
    history, store = chat(2, result_words=600), aa.MemoryCache()
    executor = aa.Executor(aa.Registry([c.recall_tool(store)]))
    step = c.ShrinkToolResults(bigger_than_tokens=300, save_to=store)
    result, _ = await c.compress(history, policy(step), ctx=executor.context("r", user_id="ann"))
    assert result[7] is history[7]
    call = aa.ToolCall(name="recall_context", arguments={"id": result[3].content.split('"')[1]})

    async def recall(run, user):
        return await executor.run_call(call, executor.context(run, user_id=user))

    assert (await recall("r", "ann")).value == history[3].content
    for run, user in [("r", "bob"), ("other", "ann"), ("r", "")]:
        assert "no saved result" in (await recall(run, user)).text
    outside, _ = await c.compress(history, policy(step))
    assert "recall_context" not in outside[3].content


async def test_a_saved_result_of_version_1_is_read_and_a_newer_one_is_not():
    class Store(aa.MemoryCache):
        async def get(self, key):
            return stored

    executor = aa.Executor(aa.Registry([c.recall_tool(Store())]))
    call = aa.ToolCall(name="recall_context", arguments={"id": "ctx_1"})
    stored = b'{"version": 1, "text": "whole"}'
    assert (await executor.run_call(call)).value == "whole"
    stored = b'{"version": 2, "text": "whole"}'
    assert not (await executor.run_call(call)).ok


async def test_an_old_screenshot_becomes_its_placeholder(chat, policy):
    history, image = chat(2), aa.Image(b"png", "image/png")
    history[3] = history[3].model_copy(update={"parts": (image,)})
    result, _ = await c.compress(history, policy(c.ShrinkToolResults(bigger_than_tokens=500)))
    assert result[3].parts == ()
    assert result[3].content.endswith(image.placeholder)


async def test_a_failing_step_is_reported_and_the_next_one_runs(chat, policy, caplog):
    def broken(messages):
        raise RuntimeError("secret")

    steps = (c.MyOwnStep(broken), c.MyOwnStep(lambda _: None), c.RemoveOldMessages())
    _, report = await c.compress(chat(6), policy(*steps, on_step_error="skip"))
    assert [f.error_kind for f in report.steps_failed] == ["internal-error", "config-invalid"]
    assert report.steps_used == ("remove_old_messages",)
    assert "secret" not in caplog.text + repr(report)
    with pytest.raises(RuntimeError):
        await c.compress(chat(6), policy(*steps))


async def test_a_step_of_your_own_class_edits_through_the_context(chat, policy):
    class FirstWord(c.BaseCompressionStep):
        name = "first_word"

        async def apply(self, messages, context):
            return [context.with_text(m, m.content.partition(" ")[0]) for m in messages]

    result, report = await c.compress(chat(1), policy(FirstWord()))
    assert (result[3].content, report.steps_used) == ("result-0", ("first_word",))


def summariser():
    return ScriptedModel(lambda _: json.dumps({"summary": "So far", "facts": ["order 7"]}))


def sent(model):
    return [request.messages[-1].content for request in model.requests]


async def test_a_summary_is_billed_to_the_run(chat, policy):
    model = ScriptedModel(["Plain words."], provider="openai", model="gpt-4o")
    ctx = aa.ToolContext(run_id="r", ledger=aa.Ledger())
    step = c.Summarize(model, keep_recent_messages=4)
    result, report = await c.compress(chat(4), policy(step), ctx=ctx)
    assert heads(result) == ["Be", "[Summary", "question-3", "result-3", "answer-3"]
    assert result[1].content.endswith("\nPlain words.")
    (entry,) = ctx.ledger.entries("r")
    assert entry.stage == "compress"
    assert report.summary_cost_usd == entry.cost_usd > 0


@pytest.mark.parametrize("default_steps", [False, True])
async def test_a_growing_conversation_pays_for_each_message_once(chat, policy, default_steps):
    model, history = summariser(), chat(20)
    for n, index in enumerate(range(4, len(history), 4)):
        history[index] = aa.Message(role="assistant", content=f"Done {n % 5}.")
    rules = (
        policy(to=700, summary_model=model) if default_steps else policy(c.Summarize(model), to=700)
    )
    for size in range(2, len(history), 2):
        _, report = await c.compress(history[:size], rules)
        assert report.tokens_after <= 700
    assert 2 <= len(model.requests) <= 6
    assert ["".join(sent(model)).count(f"result-{n} ") for n in range(12)] == [1] * 12
    assert "So far\n- order 7" in sent(model)[1]


async def test_summaries_are_shared_through_a_cache_but_not_between_owners(chat, policy):
    model, cache = summariser(), aa.MemoryCache()
    for user, calls in [("ann", 1), ("ann", 1), ("bob", 2)]:
        rules = policy(c.Summarize(model), cache=cache)
        _, report = await c.compress(chat(5), rules, ctx=aa.ToolContext(user_id=user))
        assert (len(model.requests), report.steps_used) == (calls, ("summarize",))


async def test_a_broken_cache_loses_no_summary(chat, policy):
    class Down(aa.MemoryCache):
        async def get(self, *args):
            raise OSError

        set = get

    _, report = await c.compress(chat(5), policy(c.Summarize(summariser(), cache=Down())))
    assert report.steps_used == ("summarize",)


async def test_periodic_summaries_overlap_and_need_no_threshold(chat):
    model = summariser()
    step = c.Summarize(model, every_turns=3, overlap_turns=1, keep_recent_messages=1)
    rules = c.CompressionPolicy(steps=[step])
    for turns in range(1, 9):
        result, _ = await c.compress(chat(turns)[:-3], rules)
    seen = [[n for n in range(8) if f"question-{n} " in text] for text in sent(model)]
    assert seen == [[0, 1, 2], [2, 3, 4, 5]]
    assert heads(result)[:3] == ["Be", "[Summary", "question-6"]


async def test_a_huge_message_is_summarised_in_pieces_and_once(chat, policy):
    model, history = summariser(), chat(1, result_words=100_000)
    rules = policy(c.SummarizeLongMessage(model))
    for _ in range(2):
        result, _ = await c.compress(history, rules)
    assert result[3].content.endswith("So far\n- order 7")
    assert len(model.requests) == 3


async def test_an_empty_summary_replaces_nothing(chat, policy):
    history = chat(5)
    rules = policy(c.Summarize(ScriptedModel([" "])), on_step_error="skip")
    result, report = await c.compress(history, rules)
    assert (result, report.steps_failed[0].error_kind) == (history, "model-output-invalid")


def test_percents_become_tokens_and_a_policy_survives_a_deep_copy():
    assert c.CompressionPolicy().limits(1000) == c.CompressionLimits(800, 600)
    rules = c.CompressionPolicy(
        model_max_tokens=100, start_when_full_percent=40, summary_model=summariser()
    )
    assert deepcopy(rules).limits(1000) == c.CompressionLimits(40, 30)


@pytest.mark.parametrize(
    ("build", "hint"),
    [
        (lambda: c.CompressionPolicy().limits(), "model_max_tokens"),
        (lambda: c.CompressionPolicy(shrink_to_percent=5, shrink_to_tokens=5), "not both"),
        (lambda: c.CompressionPolicy(start_when_full_percent=0.8), "whole number"),
        (lambda: c.CompressionPolicy(start_when_full_percent=101), "at most 100"),
        (lambda: c.CompressionPolicy(start_when_tokens_over=5, shrink_to_tokens=6), "above"),
        (lambda: c.CompressionPolicy(steps=[c.RemoveOldMessages]), "instance"),
        (lambda: c.CompressionPolicy(steps=[len]), "MyOwnStep"),
        (lambda: c.Summarize("gpt-4o"), "load_model"),
        (lambda: c.RemoveDuplicates(match="similar"), "scorer"),
        (lambda: c.CutLongMessages(keep="middle"), "start_and_end"),
    ],
)
def test_a_bad_setting_names_its_fix(build, hint):
    with pytest.raises(ConfigError, match=hint):
        build()
