import pytest
from nemoguardrails import LLMRails, RailsConfig

import agent_adapter as aa
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.hooks import NemoGuard
from agent_adapter.policy import load_policy

# NeMo reads its own deprecated fields.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:nemoguardrails")

REGEX = """
models: []
rails:
  config:
    regex_detection:
      input: {patterns: ["drop table"]}
      output: {patterns: ["classified"]}
  input: {flows: [regex check input]}
  output: {flows: [regex check output]}
"""
MASKING = """
define subflow mask
  $bot_message = execute mask(text=$bot_message)
"""


@pytest.fixture
def registry():
    def echo(text: str) -> list:
        """Echo."""
        return [text, "more"]

    return aa.Registry([aa.build_spec(echo)])


async def test_input_rails_check_arguments_and_output_rails_results(registry, tmp_path):
    (tmp_path / "rails").mkdir()
    (tmp_path / "rails/config.yml").write_text(REGEX)
    (tmp_path / "policy.yaml").write_text("guards: [{guard: 'nemo:rails'}]")
    executor = load_policy(tmp_path / "policy.yaml").apply(aa.Executor(registry))
    assert await executor.run("echo", {"text": "fine $x {{ 1 }}"}) == ["fine $x {{ 1 }}", "more"]
    for text, stage in [("drop table x", "args"), ("classified", "result")]:
        with pytest.raises(GuardrailBlocked, match="regex check") as blocked:
            await executor.run("echo", {"text": text})
        assert blocked.value.stage == stage


async def test_a_rail_that_rewrites_redacts_or_else_blocks(registry):
    async def mask(text):
        return text.replace("Ada", "***")

    rails = LLMRails(RailsConfig.from_content(MASKING, "rails: {output: {flows: [mask]}}"))
    rails.register_action(mask)
    redacting = aa.Executor(registry, hooks=[NemoGuard(rails, action="redact")])
    assert await redacting.run("echo", {"text": "Ada here"}) == ["*** here", "more"]
    with pytest.raises(GuardrailBlocked, match="rewrite"):
        await aa.Executor(registry, hooks=[NemoGuard(rails)]).run("echo", {"text": "Ada"})
    with pytest.raises(ConfigError, match="no rails for args"):
        NemoGuard(rails, on="args")


def test_it_needs_one_configuration_that_loads(tmp_path):
    for options in ({}, {"config": tmp_path / "missing"}):
        with pytest.raises(ConfigError, match="config"):
            NemoGuard(**options)
