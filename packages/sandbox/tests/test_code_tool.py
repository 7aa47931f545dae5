import asyncio
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.errors import ApprovalDenied, ConfigError
from agent_adapter.sandbox import (
    CallableSandbox,
    Limits,
    LocalSubprocessSandbox,
    SandboxError,
    code_tool,
)


def echo(request):
    return SimpleNamespace(exit_code=0, stdout=f"{request.language}: {request.code}")


async def test_code_runs_only_after_an_approval():
    seen = []
    registry = aa.Registry([code_tool(CallableSandbox(lambda r: seen.append(r) or echo(r)))])
    with pytest.raises(ApprovalDenied):
        await aa.Executor(registry).run("run_code", {"code": "1"})
    assert seen == []
    assert registry.get("run_code").kind == "code"


async def test_the_model_picks_a_language_and_nothing_else():
    tool = code_tool(CallableSandbox(echo, languages=["python", "r"]), languages=["python", "r"])
    executor = aa.Executor(aa.Registry([tool]), approval=aa.AutoApprove())
    assert (await executor.run("run_code", {"code": "1", "language": "r"}))["stdout"] == "r: 1"
    for extra in ({"language": "c"}, {"network": True}):
        call = aa.ToolCall(name="run_code", arguments={"code": "1", **extra})
        assert (await executor.run_call(call)).status == "error"


async def test_the_host_gets_the_bytes_of_files_and_the_model_their_names():
    results = []
    sandbox = LocalSubprocessSandbox(allow_unsafe_local=True)
    tool = code_tool(sandbox, files={"a": "xy"}, on_result=lambda r, ctx: results.append(r))
    executor = aa.Executor(aa.Registry([tool]), approval=aa.AutoApprove())
    told = await executor.run("run_code", {"code": "import shutil; shutil.copy('a', 'b')"})
    assert told == {"exit_code": 0, "files": [{"name": "b", "size": 2}]}
    assert results[0].files[0].data == b"xy"


async def test_the_model_is_told_that_the_code_ran_when_on_result_fails():
    tool = code_tool(CallableSandbox(echo), on_result=lambda r, ctx: {}["token"])
    executor = aa.Executor(aa.Registry([tool]), approval=aa.AutoApprove())
    result = await executor.run_call(aa.ToolCall(name="run_code", arguments={"code": "1"}))
    assert "the code ran" in result.text and "token" not in result.text


@pytest.mark.parametrize("captures", [False, True])
async def test_the_event_has_content_only_on_request(captures):
    events = []
    registry = aa.Registry([code_tool(CallableSandbox(echo, capture_content=captures))])
    sink = SimpleNamespace(emit=events.append)
    await aa.Executor(registry, approval=aa.AutoApprove(), sink=sink).run("run_code", {"code": "q"})
    [data] = [event.data for event in events if event.type == "sandbox.run"]
    assert (data["exit_code"], data.get("input")) == (0, "q" if captures else None)


async def test_a_service_is_held_to_the_limits():
    files = [{"name": name, "data": b"12345", "size": 0} for name in ("../up", "/abs", "a", "b")]
    answer = {"exit_code": 0, "stdout": "é" * 9, "files": files}
    sandbox = CallableSandbox(lambda _: answer, name="hosted", limits=Limits(1, 2))
    result = await sandbox.run("", max_output_bytes=5)
    assert (result.stdout, result.stdout_truncated, result.backend) == ("éé", True, "hosted")
    assert [(f.name, f.data, f.size) for f in result.files] == [("a", b"12", 5)]
    assert result.files_truncated
    stuck = CallableSandbox(lambda _: asyncio.Event().wait(), grace_s=0)
    assert (await stuck.run("", timeout_s=0.05)).timed_out


async def test_a_broken_service_is_an_error_without_its_words():
    with pytest.raises(SandboxError, match=r"failed with KeyError$"):
        await CallableSandbox(lambda _: {}["token"]).run("")
    with pytest.raises(SandboxError, match="check exit_code"):
        await CallableSandbox(lambda _: {"stdout": ""}).run("")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"network": True}, "network=True"),
        ({"files": {"../a": ""}}, "relative name"),
        ({"files": {"a": 1}}, "bytes or text"),
        ({"files": {"a": "", "a/b": ""}}, "both a file and a folder"),
        ({"files": {"main.py": ""}}, "another name"),
        ({"files": {"main.py/a": ""}}, "another name"),
        ({"env": {"A=B": ""}}, "variable name"),
        ({"timeout_s": 0}, "timeout_s"),
        ({"max_output_bytes": -1}, "max_output_bytes"),
    ],
)
async def test_a_bad_setting_is_refused_by_the_sandbox_and_the_tool(options, words):
    with pytest.raises(ConfigError, match=words):
        await CallableSandbox(echo).run("", **options)
    with pytest.raises(ConfigError, match=words):
        code_tool(CallableSandbox(echo), **options)


async def test_the_local_sandbox_is_opt_in_and_keeps_its_time_limit():
    with pytest.raises(ConfigError, match="allow_unsafe_local=True"):
        LocalSubprocessSandbox()
    sandbox = LocalSubprocessSandbox(allow_unsafe_local=True)
    assert (await sandbox.run("while True: pass", timeout_s=0.2)).timed_out
