import json
import os
import sys

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.sandbox import (
    DockerSandbox,
    DockerStatus,
    SandboxError,
    code_tool,
    docker_status,
)

STAND_IN = """
import json, os, pathlib, signal, sys, tempfile
here, args = pathlib.Path(__file__).parent, sys.argv[1:]
with (here / "calls").open("a") as log:
    print(json.dumps(args), file=log)
if args[0] == "version":
    print((here / "version").read_text())
elif "absent" in args:
    print("docker: No such image: absent", file=sys.stderr)
    sys.exit(125)
elif "stuck" in args:
    signal.pause()
elif args[0] == "run":
    os.chdir(tempfile.mkdtemp(dir=here))
    os.execv(sys.executable, [sys.executable, *args[args.index("-I"):]])
"""


@pytest.fixture
def docker(tmp_path):
    program = tmp_path / "docker"
    program.write_text(f"#!{sys.executable}{STAND_IN}")
    program.chmod(0o755)
    return program


def calls(docker):
    return [json.loads(line) for line in docker.with_name("calls").read_text().splitlines()]


async def test_a_code_tool_runs_in_a_locked_down_container(docker, monkeypatch):
    monkeypatch.setenv("PATH", f"{docker.parent}{os.pathsep}{os.environ['PATH']}")
    registry = aa.Registry()
    registry.add(code_tool(DockerSandbox("python:3.12-slim"), timeout_s=20, env={"K": "hush"}))
    executor = aa.Executor(registry, approval=aa.AutoApprove())
    result = await executor.run("run_code", {"code": "import os; print(os.environ['K'])"})
    assert result == {"exit_code": 0, "stdout": "hush\n"}
    [command] = calls(docker)
    options = command[: command.index("python:3.12-slim")]
    assert set(options) >= {
        *("--rm", "--network=none", "--read-only", "--user=65534:65534", "--cap-drop=ALL"),
        *("--security-opt=no-new-privileges", "--memory=512m", "--pids-limit=128", "--cpus=1"),
    }
    assert not [word for word in options if word.startswith(("-v", "--volume", "--mount"))]
    assert "hush" not in str(command)


async def test_the_network_and_the_runtime_are_passed_on(docker):
    await DockerSandbox(docker=str(docker), network=True, runtime="runsc").run("", network=True)
    assert {"--network=bridge", "--runtime=runsc"} <= set(calls(docker)[0])


async def test_a_stuck_container_is_removed(docker):
    result = await DockerSandbox("stuck", docker=str(docker), grace_s=2).run("", timeout_s=0.1)
    started, removed = calls(docker)
    assert result.timed_out
    assert removed == ["rm", "--force", started[1].removeprefix("--name=")]


async def test_a_missing_image_is_an_error_with_the_fix(docker):
    with pytest.raises(SandboxError, match=r"No such image.*docker pull absent"):
        await DockerSandbox("absent", docker=str(docker)).run("#" * 500_000)


@pytest.mark.parametrize(
    "setting", [{"image": "--privileged"}, {"user": "0:0"}, {"user": "root"}, {"memory_mb": 0}]
)
def test_an_unsafe_setting_is_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        DockerSandbox(**setting)


def test_the_status_says_what_is_missing(docker):
    def status(server):
        answer = {"Client": {"Version": "28"}, "Server": server}
        docker.with_name("version").write_text(json.dumps(answer))
        return docker_status(str(docker))

    assert status({"Version": "27", "Os": "linux"}) == DockerStatus(True, "28", "27")
    assert status(None) == DockerStatus(False, "28", "", "no engine answered")
    assert "not Linux" in status({"Version": "27", "Os": "windows"}).reason
    assert "cannot run" in docker_status(str(docker) + "-absent").reason


@pytest.fixture
def live():
    """Asked for by name, so that the tests never use an engine that is not theirs to use."""
    if not (image := os.environ.get("AA_DOCKER_IMAGE")):
        pytest.skip("with a Docker engine, set AA_DOCKER_IMAGE to a pulled image that has python3")
    assert docker_status().available
    return DockerSandbox(image, memory_mb=128)


async def test_a_real_container_is_confined(live):
    code = """
import os
print(os.getuid(), os.access("/usr", os.W_OK), "eth0" in os.listdir("/sys/class/net"))
open("out", "w").write(open("in").read())
"""
    result = await live.run(code, files={"in": "x"})
    assert (result.stdout, result.files[0].data) == ("65534 False False\n", b"x")


async def test_a_real_container_keeps_its_limits(live):
    assert (await live.run("while True: pass", timeout_s=1)).timed_out
    assert not (await live.run("b'x' * (400 << 20)")).ok
