"""How often tool search finds the right tool, on the Berkeley Function Calling Leaderboard.

Every function of the files in `$AA_CORPUS/bfcl` goes into one index; of those that share a name,
the first. A question counts when the function of its answer is among the first five.
"""

import asyncio
import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.retrieval import ToolIndex

MODEL = "Xenova/all-MiniLM-L6-v2"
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


def read(folder):
    registry, questions = aa.Registry(), []
    for file in sorted(folder.glob("*.json")):
        answers = (folder / "possible_answer" / file.name).read_text("utf-8").splitlines()
        right = {row["id"]: next(iter(row["ground_truth"][0])) for row in map(json.loads, answers)}
        for row in map(json.loads, file.read_text("utf-8").splitlines()):
            questions.append((row["question"][0][-1]["content"], right[row["id"]]))
            for tool in (tool for tool in row["function"] if tool["name"] not in registry):
                schema = as_schema(tool["parameters"])
                registry.add(aa.spec_from_schema(tool["name"], tool["description"], schema, dict))
    return registry, questions


def load_model():
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(texts):
        encoded = tokenizer.encode_batch(texts)
        ids, mask = (np.array([getattr(e, f) for e in encoded]) for f in ("ids", "attention_mask"))
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        return (session.run(None, inputs)[0] * mask[..., None]).sum(1)

    return CallableEmbedder(embed, model=MODEL)


def tokens(specs):
    return sum(len(spec.tool_def().model_dump_json(exclude={"strict"})) for spec in specs) / 4


async def main():
    registry, questions = read(Path(os.environ["AA_CORPUS"], "bfcl"))
    print(
        f"{len(registry)} tools, about {tokens(registry):,.0f} tokens; {len(questions)} questions"
    )
    for name, embedder in (("keywords", None), (f"with {MODEL}", load_model())):
        index, hits, sent = ToolIndex(registry, embedder), 0, 0
        for question, right in questions:
            found = await index.search(question)
            hits, sent = hits + (registry.get(right) in found), sent + tokens(found)
        sent = sent / len(questions) + tokens(index.tools(executor=aa.Executor(registry)))
        print(f"{name}: {hits / len(questions):.1%} in the top 5, about {sent:,.0f} tokens")


if __name__ == "__main__":
    asyncio.run(main())
