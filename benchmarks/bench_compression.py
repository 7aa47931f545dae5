"""How the cost of compression grows with the conversation."""

from harness import Row, race

import agent_adapter as aa
from agent_adapter import context


def conversation(size):
    messages = []
    for n in range(size // 4):
        call = aa.ToolCall(name="find", arguments={"order": n}, id=f"c{n}")
        messages += [
            aa.Message(role="user", content=f"Where is order {n}?"),
            aa.Message(role="assistant", tool_calls=(call,)),
            aa.Message(role="tool", content=f"{n} " + "row " * 300, tool_call_id=call.id),
            aa.Message(role="assistant", content=f"{n % (size // 8)} " + "word " * 100),
        ]
    return messages


async def score(query, texts):
    return [len(text) % 10 / 10 for text in texts]


async def summarise(request):
    return "In short."


def plain_steps(size):
    return [
        context.ShrinkToolResults(bigger_than_tokens=250),
        context.RemoveDuplicates(),
        context.CutLongMessages(max_tokens_per_message=100),
        context.MyOwnStep(lambda messages: messages[4:]),
        context.KeepMostRelevant(context.MyScorer(score), keep_count=size // 2),
        context.RemoveOldMessages(),
    ]


def summary_steps(size):
    return [context.Summarize(aa.CallableModel(summarise))]


def compressing(size, make_steps):
    messages = conversation(size)

    async def run():
        # New steps each time, or every summary after the first would be a remembered one.
        steps = make_steps(size)
        policy = context.CompressionPolicy(shrink_to_tokens=2000, steps=steps)
        _, report = await context.compress(messages, policy)
        assert len(report.steps_used) == len(steps) and report.tokens_after <= 2000

    return run


async def rows():
    for work, steps in [("six steps without a model", plain_steps), ("Summarize", summary_steps)]:
        big, small = await race(compressing(10_000, steps), compressing(1_000, steps), rounds=7)
        yield Row(f"Compress 10,000 messages: {work}", "1,000", big / 1e3, small / 1e3, 12, "ms")
