"""An eval of the local model on 30 questions of the Berkeley Function Calling Leaderboard.

python scripts/local_model/serve.py -- python scripts/local_eval.py {base_url}
"""

import sys

import bfcl

import agent_adapter as aa
from agent_adapter.evals import EvalCase, graders, run_eval_sync
from agent_adapter.models import OpenAIModel
from agent_adapter.schema import safe_name

EVERY = 20


def as_case(question):
    asked = {"text": question["text"], "functions": question["functions"]}
    expected = {"name": safe_name(question["right"]), "allowed": question["allowed"]}
    tag = question["id"].rpartition("_")[0]
    return EvalCase(id=question["id"], input=asked, expected=expected, tags=(tag,))


def right_tool(case, run):
    return [call["name"] for call in run.output] == [case.expected["name"]]


def folded(value):
    return value.strip().casefold() if isinstance(value, str) else value


def right_arguments(case, run):
    """Each is one of its allowed values, where "" allows leaving it out."""
    if not right_tool(case, run):
        return False
    given, allowed = run.output[0]["arguments"], case.expected["allowed"]
    return given.keys() <= allowed.keys() and all(
        folded(given.get(name, "")) in map(folded, values) for name, values in allowed.items()
    )


def main(base_url):
    client = {"base_url": base_url, "api_key": "unused"}
    model = OpenAIModel("smollm2", api="chat", client_kwargs=client)

    async def first_calls(asked):
        tools = tuple(bfcl.as_spec(function).tool_def() for function in asked["functions"])
        messages = (aa.Message(role="user", content=asked["text"]),)
        reply = await model.generate(aa.LLMRequest(messages=messages, tools=tools))
        return [{"name": call.name, "arguments": call.arguments} for call in reply.tool_calls]

    cases = [as_case(question) for question in list(bfcl.questions())[::EVERY]]
    checks = [graders.code_check(check) for check in (right_tool, right_arguments)]
    print(run_eval_sync(first_calls, cases, checks, concurrency=1, timeout_s=None).to_markdown())


if __name__ == "__main__":
    main(sys.argv[1])
