import json
import subprocess
import sys
from typing import Annotated, Literal

import jsonschema_rs
import pytest
import schemathesis
from pydantic import BaseModel, Field

from agent_adapter.server import openapi_document

# What fits in `edited_args` depends on the parked call's tool, which no schema can say.
EDITS_MAY_BE_INVALID = """
[[operations]]
include-operation-id = "approvals.decide"
checks.positive_data_acceptance.expected-statuses = [200, 404, 409, 422]
"""


class Tree(BaseModel):
    kind: Literal["tree"]
    size: Annotated[float, Field(gt=0)] | None = None
    span: tuple[int, str] = (0, "")
    children: list["Tree"] = []


@pytest.mark.parametrize("dialect", ["3.1", "3.0"])
def test_the_document_is_valid_and_each_reference_resolves(shop, dialect):
    @shop.registry.tool(portable=False)
    def grow(tree: Tree) -> Tree:
        """Grow a tree."""

    shop.registry.wrap(lambda: 1, name="inner", description="Not for HTTP.", targets={"mcp"})
    document = openapi_document(shop.registry, title="Shop", version="2", dialect=dialect)
    schemathesis.openapi.from_dict(document).validate()
    assert "/tools/inner/call" not in document["paths"]
    references = {part.split('"')[0] for part in json.dumps(document).split('"$ref": "')[1:]}
    assert references <= {
        f"#/components/schemas/{name}" for name in document["components"]["schemas"]
    }
    if dialect == "3.1":
        body = jsonschema_rs.validator_for(document | {"$ref": "#/components/schemas/grow.Call"})
        tree = {"kind": "tree", "children": [{"kind": "tree", "size": 1}]}
        assert body.is_valid({"arguments": {"tree": tree}})
        assert not body.is_valid({"arguments": {"tree": tree | {"children": [{}]}}})


def test_schemathesis_finds_no_failure(shop, live, tmp_path):
    url = live(shop.app(stream_timeout_s=0.01))
    (tmp_path / "schemathesis.toml").write_text(EDITS_MAY_BE_INVALID)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"]
    command += ["-H", "Authorization: Bearer rita", "--checks", "all", "-n", "10", "--seed", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {effect[0] for effect in shop.effects} >= {"add"}
