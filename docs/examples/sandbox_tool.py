import agent_adapter as aa
from agent_adapter.sandbox import LocalSubprocessSandbox, code_tool

# This one runs anywhere and isolates nothing. For a model, use BubblewrapSandbox().
sandbox = LocalSubprocessSandbox(allow_unsafe_local=True)

registry = aa.Registry()
registry.add(code_tool(sandbox, timeout_s=20, files={"sales.txt": "3 4 5"}))
executor = aa.Executor(registry, approval=aa.AutoApprove())

code = "print(sum(map(int, open('sales.txt').read().split())), end='')"
print(executor.run_sync("run_code", {"code": code}))
