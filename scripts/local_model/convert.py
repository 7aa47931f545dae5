"""Convert a SmolLM2 checkpoint to 8-bit GGUF; conda-forge's llama.cpp has no converter."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def convert(repository: str, target: Path) -> None:
    """Download `repository` from Hugging Face and write it to `target`, atomically."""

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, cache_dir=target.parent / "hub"))

    config = json.loads(fetch("config.json").read_bytes())
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, config, json.loads(fetch("tokenizer.json").read_bytes()))
    add_weights(writer, config, fetch("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for setting, add in {
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }.items():
        add(config[setting])
    writer.add_rope_dimension_count(head_size(config))


def describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_safetensors(path):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = interleave_halves(tensor, head_size(config))
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(new_name, tensor)
        else:
            writer.add_tensor(new_name, gguf.quantize(tensor, QUANTISATION), raw_dtype=QUANTISATION)


def head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def interleave_halves(rows: np.ndarray, size: int) -> np.ndarray:
    """Transformers rotates row i of a head with row i + size/2; llama.cpp rotates neighbours."""
    in_head = np.arange(size).reshape(2, -1).T.ravel()
    heads = np.arange(0, len(rows), size)
    return rows[np.add.outer(heads, in_head).ravel()]


def read_safetensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each tensor as float32. NumPy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
        for name, entry in index.items():
            if name == "__metadata__":
                continue
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}; only BF16 weights are supported")
            start, end = entry["data_offsets"]
            file.seek(data_start + start)
            halves = np.frombuffer(file.read(end - start), "<u2")
            yield name, np.left_shift(halves, 16, dtype="u4").view("f4").reshape(entry["shape"])
