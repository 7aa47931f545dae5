"""How often tool search finds the right tool, on the Berkeley Function Calling Leaderboard.

Every function of the files in `$AA_CORPUS/bfcl` goes into one index; of those that share a name,
the first. A question counts when the function of its answer is among the first five.
"""

import asyncio

import bfcl
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.retrieval import ToolIndex

MODEL = "Xenova/all-MiniLM-L6-v2"


def read():
    registry, questions = aa.Registry(), []
    for question in bfcl.questions():
        questions.append((question["text"], question["right"]))
        for function in question["functions"]:
            if function["name"] not in registry:
                registry.add(bfcl.as_spec(function))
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
    registry, questions = read()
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
