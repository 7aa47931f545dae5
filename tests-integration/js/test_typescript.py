"""Our TypeScript client, against the real server."""

import os
import re
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def package(root):
    return root / "packages/client-ts"


def test_the_clients_own_tests_pass(node, package, monkeypatch):
    command = [sys.executable, package / "test/server.py"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"running on (http://\S+)", line) for line in server.stderr)
            monkeypatch.setenv("SERVER_URL", next(filter(None, found))[1])
            options = ("--experimental-strip-types", "--test", "--test-reporter=tap")
            printed = node(*options, package / "test/client.test.ts")
        finally:
            server.kill()
    assert re.search(r"^# pass [1-9]", printed, re.M)


def test_it_type_checks_and_builds_into_a_module(node, package, tmp_path):
    compiler = package / "node_modules/typescript/bin/tsc"
    if not compiler.exists():
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop("this test needs `npm ci` in packages/client-ts")
    node(compiler, "-p", package)
    node(compiler, "-p", package / "tsconfig.build.json", "--outDir", tmp_path)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    script = f"console.log(Object.keys(await import('{tmp_path / 'index.js'}')).join())"
    assert node("--input-type=module", "-e", script) == "ProblemError,ToolClient\n"
