"""The Berkeley Function Calling Leaderboard's questions, from `$AA_CORPUS/bfcl`."""

import json
import os
from pathlib import Path

import agent_adapter as aa

TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def as_schema(node):
    if not isinstance(node, dict):
        return node
    schema = {key: as_schema(value) for key, value in node.items()}
    if isinstance(kind := schema.pop("type", None), str) and kind != "any":
        schema["type"] = TYPES.get(kind, kind)
    elif isinstance(kind, dict):  # a parameter that is named "type"
        schema["type"] = kind
    return schema


def as_spec(function):
    schema = as_schema(function["parameters"])
    return aa.spec_from_schema(function["name"], function["description"], schema, dict)


def _lines(file):
    return map(json.loads, file.read_text("utf-8").splitlines())


def questions():
    """Each has its `id`, `text`, `functions`, the `right` one and the values `allowed` for it."""
    folder = Path(os.environ["AA_CORPUS"], "bfcl")
    for file in sorted(folder.glob("*.json")):
        answers = {row["id"]: row for row in _lines(folder / "possible_answer" / file.name)}
        for row in _lines(file):
            ((right, allowed),) = answers[row["id"]]["ground_truth"][0].items()
            asked = {"id": row["id"], "text": row["question"][0][-1]["content"]}
            yield asked | {"functions": row["function"], "right": right, "allowed": allowed}
