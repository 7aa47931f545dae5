"""The MCP conformance kit passes through the gateway."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SERVER = [sys.executable, Path(__file__).with_name("conformance_server.py")]


@pytest.fixture(scope="module")
def url(gateway_before):
    with subprocess.Popen(SERVER, stdout=subprocess.PIPE) as server:
        try:
            source = {"url": f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"}
            with gateway_before(source) as address:
                yield address
        finally:
            server.terminate()


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_every_scenario_that_a_revision_requires_passes(node, url, tmp_path, revision):
    kit = node.modules / "@modelcontextprotocol/conformance/dist/index.js"
    node(kit, "server", "--url", url, "--requirements", revision, "-o", tmp_path)
    reports = {file.parent.name: file.read_text() for file in tmp_path.glob("*/checks.json")}
    # The kit's exit code leaves out these, and the scenarios of extensions such as tasks.
    for name in ("json-schema-2020-12", *["header-validation"] * (revision == "2026-07-28")):
        (checks,) = (json.loads(report) for key, report in reports.items() if name in key)
        assert {check["status"] for check in checks} - {"SKIPPED"} == {"SUCCESS"}
    # These two would also pass if there were no such tool.
    said = "".join(reports.values())
    assert "Some text." in said and "It always fails." in said
