import os
import sys
from importlib.metadata import entry_points

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.hooks import PresidioGuard
from agent_adapter.policy import PolicyError, load_policy

TEXT = "John Smith paid with 4111 1111 1111 1111, says ada@example.com"


@pytest.fixture(scope="module")
def guard():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, os.environ.get("AA_SPACY_MODELS", "")])
        if not entry_points(group="spacy_models") and not os.environ.get("CI"):
            pytest.skip(
                "install the spaCy model en_core_web_sm, or name its folder in AA_SPACY_MODELS"
            )
        yield PresidioGuard(entities=["PERSON", "CREDIT_CARD", "EMAIL_ADDRESS"])


@pytest.fixture
def registry():
    def echo(text: str) -> dict:
        """Echo."""
        return {"notes": [text, "nothing here"]}

    return aa.Registry([aa.build_spec(echo)])


async def test_it_blocks_and_redacts(guard, registry):
    with pytest.raises(GuardrailBlocked, match="found CREDIT_CARD, EMAIL_ADDRESS, PERSON"):
        await aa.Executor(registry, hooks=[guard]).run("echo", {"text": TEXT})
    executor = aa.Executor(registry, hooks=[guard.with_options(on="result", action="redact")])
    assert (await executor.run("echo", {"text": TEXT}))["notes"] == [
        "<PERSON> paid with <CREDIT_CARD>, says <EMAIL_ADDRESS>",
        "nothing here",
    ]


def test_a_finding_that_spans_two_pieces_of_a_long_text_is_whole(guard):
    padding = "." * 49_990 + " "
    verdict = guard.with_options(action="redact").screen("result", [f"{padding}4111111111111111 x"])
    assert verdict.replacement == [f"{padding}<CREDIT_CARD> x"]


def test_a_policy_names_it_and_bad_settings_are_refused(guard):
    with pytest.raises(PolicyError, match="did you mean 'PERSON'"):
        load_policy({"guards": [{"guard": "presidio", "entities": ["persons"]}]})
    with pytest.raises(ConfigError, match="spacy download"):
        PresidioGuard(language="zz")
