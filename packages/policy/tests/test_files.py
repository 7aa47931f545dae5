import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from agent_adapter.policy import PolicyError, load_policy, policy_schema

DATA = {
    "environments": ["dev", "prod"],
    "default": {"prod": "deny", "*": "allow"},
    "rules": [
        {"tools": "get_*", "allow": True},
        {"tools": ["refund"], "users": ["007", "no"], "confirm": "amount > 100"},
    ],
    "guards": [{"guard": "pii", "on": ["result"], "action": "redact"}],
    "limits": {"max_calls": 20},
}
FILES = {
    "yaml": """environments: [dev, prod]
default: {prod: deny, "*": allow}
rules:
  - &read
    tools: get_*
    allow: yes
  - tools: [refund]
    users: [007, no]
    confirm: amount > 100
guards:
  - guard: pii
    on: [result]
    action: redact
budgets:
limits:
  max_calls: 20
""",
    "toml": """environments = ["dev", "prod"]
default = { prod = "deny", "*" = "allow" }
guards = [
  { guard = "pii", on = ["result"], action = "redact" },
]

[[rules]]
tools = "get_*"
allow = true

[[rules]]
tools = ["refund"]
users = ["007", "no"]
confirm = "amount > 100"

[limits]
max_calls = 20
""",
    "json": json.dumps({"$schema": "policy.schema.json", **DATA}, indent="\t"),
}


@pytest.fixture
def load(tmp_path):
    def load(text, kind="yaml", encoding="utf-8", env="prod"):
        (path := tmp_path / f"policy.{kind}").write_bytes(text.encode(encoding))
        return load_policy(path, env=env)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_each_format_says_the_same_however_it_is_saved(load, kind, encoding):
    loaded = load("\r\n" + FILES[kind].replace("\n", "\r\n"), kind.upper(), encoding)
    assert loaded.spec == load_policy(DATA, env="prod").spec
    assert load_policy(loaded.spec.model_dump(mode="json"), env="prod").spec == loaded.spec


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("confirm", "confrim", "unknown key; did you mean 'confirm'"),
        ("max_calls", "maxcalls", "did you mean 'max_calls'"),
        ("environments", "enviroments", "did you mean 'environments'"),
        ("amount > 100", "amount => 100", "column 8"),
        ("redact", "redacted", "did you mean 'redact'"),
        ("deny", "dney", "did you mean 'deny'"),
    ],
)
@pytest.mark.parametrize("kind", FILES)
def test_a_fault_is_refused_with_its_line_and_the_nearest_name(load, kind, old, new, says):
    text = FILES[kind].replace(old, new)
    line = text[: text.index(new)].count("\n") + 1
    with pytest.raises(PolicyError, match=rf"policy\.{kind} is refused: line {line}, .*{says}"):
        load(text, kind)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("yaml", "default: deny\ndefault: allow"),
        ("json", '{"default": "deny",\n"default": "allow"}'),
        ("toml", 'default = "deny"\ndefault = "allow"\n'),
    ],
)
def test_a_key_given_twice_is_refused(load, kind, text):
    with pytest.raises(PolicyError, match=r"(?=.*line 2).*given twice"):
        load(text, kind)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("# nothing\n", "got nothing"),
        ("- tools: x", "got list"),
        ("rules:\n  - tools: *_order\n", "line 2.*in quotes"),
        ("rules:\n\t- tools: x", "line 2.*not tabs"),
        ("default: deny\n---\ndefault: allow", "line 3.*single document"),
        ("rules: !!python/object/apply:os.getcwd []", "tag"),
        ("rules:\n  - tools: x", "does nothing"),
        ("rules:\n  - tools: a, b\n    allow: no", "line 2.*write a list"),
        ("rules:\n  - allow: yes\n    teams:", "line 3.*empty"),
        ("rules:\n  - confirm: no", "only add approvals"),
        ("guards:\n  - guard: pi", "line 2.*did you mean 'pii'"),
        ("guards:\n  - {guard: pii, entities: [mail]}", "did you mean 'email'"),
        ("guards:\n  - guard: blocklist", "entities"),
        ("budgets:\n  - {max_usd: .nan}", "line 2, budgets.0..max_usd"),
        ("budgets:\n  - {max_usd: 1, store: memroy}", "did you mean 'memory'"),
        ("version: 2", "upgrade"),
        ("relax: [limits.max_calls]", "allow_relax=True"),
        ("rules: &r [*r]", "alias holds itself"),
        pytest.param(BOMB, "aliases written out", id="aliases"),
    ],
)
def test_other_faults_name_their_cause(load, text, says):
    with pytest.raises(PolicyError, match=says):
        load(text)


def test_every_fault_is_listed_and_merges_are_read(load):
    with pytest.raises(PolicyError) as refused:
        load("defualt: deny\nlimits: {max_calls: -1}")
    assert len(refused.value.problems) == 2
    merged = load("rules:\n- &base {tools: a, allow: no}\n- {<<: *base, tools: b}")
    assert [(rule.tools, rule.allow) for rule in merged.spec.rules][1] == (["b"], False)


def test_an_unknown_missing_or_misspelt_environment_is_refused(load, monkeypatch):
    monkeypatch.delenv("AA_ENV", raising=False)
    unlisted = "rules:\n  - {envs: [prod], allow: no}"
    for text, env, says in [
        (FILES["yaml"], "prdo", "line 1.*did you mean 'prod'"),
        (FILES["yaml"], None, "set AA_ENV"),
        ("environments: [production]\n" + unlisted, "production", "line 3.*: production"),
        (unlisted, "Production", "did you mean 'prod'"),
    ]:
        with pytest.raises(PolicyError, match=says):
            load(text, env=env)
    assert load(unlisted, env="dev").explain("x").allowed is True
    monkeypatch.setenv("AA_ENV", "prod")
    assert load(unlisted, env=None).explain("x").allowed is False


def test_a_missing_file_and_an_unknown_kind_are_named(tmp_path):
    for name, says in [("none.yaml", "cannot read"), ("policy.txt", "ends in .yaml")]:
        with pytest.raises(PolicyError, match=says):
            load_policy(tmp_path / name)


def test_the_published_schema_is_current_and_agrees_with_the_loader():
    docs = Path(__file__).parents[3] / "docs"
    assert json.loads((docs / "policy.schema.json").read_text()) == policy_schema()
    validator = jsonschema.Draft202012Validator(policy_schema())
    validator.validate(json.loads(FILES["json"]))
    example = (docs / "examples/policy.yaml").read_text().replace(" on:", ' "on":')
    validator.validate(yaml.safe_load(example))
    assert not validator.is_valid({"rules": [{"tool": "x", "allow": True}]})


@pytest.mark.parametrize("kind", FILES)
def test_an_empty_file_is_refused(load, kind):
    with pytest.raises(PolicyError, match=r"got nothing|not valid JSON"):
        load("\n", kind)
