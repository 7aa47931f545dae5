import subprocess
import sys

import agent_adapter as aa

schema = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
python = aa.spec_from_schema("python", "Run Python.", schema, lambda code: None, effects="write")
executor = aa.Executor(state="state.db")
call = aa.ToolCall(name="python", arguments={"code": "print(6 * 7)"}, id="c1")

for _ in range(2):
    admission = executor.admit_sync(call, executor.context("run-1"), spec=python)
    if admission.may_run:
        command = [sys.executable, "-c", admission.call.arguments["code"]]
        result = executor.record_sync(
            admission, subprocess.check_output(command, text=True).strip()
        )
    else:
        result = admission.result
    print(result.text, "(replayed)" if result.replayed else "(ran)")
