"""What a policy adds to a call."""

from harness import Row, race
from subjects import ARGUMENTS, registry

import agent_adapter as aa
from agent_adapter.policy import load_policy

OTHERS = [{"tools": f"other_{n}_*", "allow": n % 2 == 0, "teams": [f"t{n}"]} for n in range(99)]
CASES = {"that allow it": {}, "with a condition on it": {"confirm": "a > 100"}}


async def rows():
    plain = aa.Executor(registry())
    for case, more in CASES.items():
        rules = [*OTHERS, {"tools": "f*", "allow": True, **more}]
        ruled = aa.Executor(registry(), policy=load_policy({"default": "deny", "rules": rules}))
        works = [lambda on=executor: on.run("f", ARGUMENTS) for executor in (ruled, plain)]
        times = await race(*works, calls=2000)
        yield Row(f"A call under 100 rules {case}", "ours with no policy", *times, 1.5)
