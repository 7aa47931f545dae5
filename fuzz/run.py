"""Fuzz one parser: `python fuzz/run.py TARGET [libFuzzer's options]`. A finding goes in a test."""

import copy
import json
import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["agent_adapter"]):
    import targets

ODD = [None, True, 0, -1, 0.5, 1e308, 10**30, float("nan"), "", "a", "\ud800", "9" * 5000]
ODD += [[], [[]], [None], {}, {"a": {}}]


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def mutate(data, max_size, seed):
    """Changing bytes seldom leaves JSON whole, so most changes are to one of its values."""
    chance = random.Random(seed)
    try:
        found = list(places(tree := json.loads(data)))
    except (ValueError, RecursionError):
        found = []
    if not found or chance.random() < 0.3:
        return atheris.Mutate(data, max_size)
    (holder, key), (other, other_key) = chance.choice(found), chance.choice(found)
    if chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice([*ODD, *[other[other_key]] * 6]))
    return json.dumps(tree).encode()[:max_size]


def main(name, *options):
    target, corpus = getattr(targets, name), Path(".cache/fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(targets.samples()[target]):
        text = sample if isinstance(sample, str) else json.dumps(sample)
        (corpus / f"sample{number}").write_text(text)
    limits = ["-max_len=20000", "-timeout=10", f"-artifact_prefix={corpus}-"]
    atheris.Setup(
        [sys.argv[0], str(corpus), *limits, *options],
        lambda data: target(data.decode("utf-8", "surrogateescape")),
        custom_mutator=mutate,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
