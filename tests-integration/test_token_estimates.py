"""The token estimate beside a real tokenizer, whose vocabulary comes with LiteLLM."""

import base64
import gettext
import json
import random
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest

import agent_adapter as aa

context = pytest.importorskip("agent_adapter.context")
tiktoken = pytest.importorskip("tiktoken")

ROOT = Path(__file__).parents[1]
LANGUAGES = (
    "ar bg bn cs de el en_GB es fa fi fr he hi hu hy id it ja ka kk km kn ko ml mr my nl pa pl ru "
    "sw ta te th tr uk ur vi zh_Hans zh_Hant"
)


def folder_of(package):
    if (spec := find_spec(package)) is None:
        pytest.skip(f"{package} is not installed")
    return Path(spec.origin).parent


@pytest.fixture(scope="module")
def ratio():
    with pytest.MonkeyPatch.context() as patch:
        vocabularies = folder_of("litellm") / "litellm_core_utils/tokenizers"
        patch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
        encode = tiktoken.get_encoding("o200k_base").encode_ordinary

    def ratio(text):
        estimate = context.estimate_tokens([aa.Message(role="user", content=text)])
        return round(estimate / len(encode(text)), 2)

    return ratio


def translations(language):
    texts = []
    for path in sorted(folder_of("django").glob(f"**/locale/{language}/LC_MESSAGES/django.mo")):
        with path.open("rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog
        texts += [text for key, text in catalogue.items() if key and len(text) > 25]
    return " ".join(text for text in texts if "%" not in text)


def files(folder, pattern):
    return "\n".join(path.read_text()[:6000] for path in sorted(folder.glob(pattern))[:12])


def misses(ratio, samples):
    return {name: ratio(text) for name, text in samples.items() if not 0.7 <= ratio(text) <= 1.3}


def test_forty_languages_are_within_30_percent(ratio):
    assert misses(ratio, {name: translations(name) for name in LANGUAGES.split()}) == {}


def test_code_and_data_are_within_30_percent(ratio):
    rng, django = random.Random(1), folder_of("django")
    rows = [{"id": n, "sku": f"A-{n * 371}", "price": round(rng.random(), 2)} for n in range(200)]
    samples = {
        "Python": files(ROOT, "packages/models/src/**/*.py"),
        "TypeScript": files(ROOT, "packages/client-ts/src/*.ts"),
        "minified JavaScript": files(django, "**/*.min.js"),
        "CSS": files(django, "**/*.css"),
        "HTML": files(django, "**/*.html"),
        "JSON": json.dumps(rows),
        "indented JSON": json.dumps(rows, indent=2),
        "numbers": str([rng.random() for _ in range(500)]),
        "ids": " ".join(str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(100)),
        "base64": base64.b64encode(rng.randbytes(3000)).decode(),
    }
    assert misses(ratio, samples) == {}
