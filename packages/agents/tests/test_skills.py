import pytest

from agent_adapter.agents import Agent, Sequential, Skill, Skills
from agent_adapter.errors import ConfigError
from agent_adapter.testing import ScriptedModel

REFUNDS = Skill("refunds", "Paying money back", "Check the receipt.", ("billing",))
TRAVEL = Skill("travel", "Booking flights with money, 航空券", "Prefer trains. " * 50)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_skills_load_from_a_skills_folder_and_from_skill_files(tmp_path):
    front = "---\r\nname: pay\r\ndescription: Paying\r\ntags: [a, b]\r\n---\r\nBody\r\n"
    files = {
        ".skills/one.MD": front.encode("utf-16"),
        ".skills/README.md": "No skill.",
        ".skills/pdf/SKILL.md": "# Reading PDFs\nUse the tool.",
        ".skills/pdf/more/notes.md": "No skill.",
        "lib/maps/SKILL.md": "Maps",
        "lib/notes.md": "No skill.",
    }
    write(tmp_path, files)
    pay, pdf = Skills.load(tmp_path).skills
    assert (pay.name, pay.description, pay.tags, pay.body) == ("pay", "Paying", ("a", "b"), "Body")
    assert (pdf.name, pdf.description) == ("pdf", "Reading PDFs")
    assert [skill.name for skill in Skills.load(tmp_path / "lib").skills] == ["maps"]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"a/SKILL.md": "---\nname: a\ntags: b: c\n---\n"}, r"SKILL\.md, line 3"),
        ({"a/SKILL.md": "---\n- a\n---\n"}, "must have keys"),
        ({"a/SKILL.md": "---\ntags: [[a]]\n---\n"}, "list of text"),
        ({"a/SKILL.md": "x", "b/a/SKILL.md": "y"}, "two skills"),
        ({}, "not a folder"),
    ],
)
def test_a_bad_skill_file_is_named(tmp_path, files, fault):
    write(tmp_path / "root", files)
    with pytest.raises(ConfigError, match=fault):
        Skills.load(tmp_path / "root")


def test_the_choice_follows_the_policy_and_the_budget():
    def chosen(text="A refund of the money", **options):
        return [skill.name for skill in Skills([TRAVEL, REFUNDS], **options).select(text)]

    assert (
        chosen() == chosen(top_k=2, min_score=2) == chosen(top_k=2, tags="billing") == ["refunds"]
    )
    assert chosen(top_k=2) == ["refunds", "travel"] and chosen("with the") == []
    assert chosen(exclude_tags=["billing"]) == chosen("航空券を予約") == ["travel"]
    assert chosen("", score=lambda skill, text: len(skill.body)) == ["travel"]
    text = Skills([TRAVEL, REFUNDS], top_k=2, max_chars=150).prompt("refund money")
    assert len(text) == 150 and REFUNDS.body in text and text.endswith("[cut to fit]\n</skill>\n")


async def test_a_skill_is_opt_in_and_never_changes_the_prefix(tmp_path, monkeypatch):
    write(tmp_path, {".skills/refunds.md": "Refunds"})
    monkeypatch.chdir(tmp_path)
    model = ScriptedModel(lambda request: "ok")
    assert len((await Agent("a", model=model).run("a refund")).messages) == 2
    agent = Agent("a", model=model, instructions="Help.", skills=Skills([REFUNDS, TRAVEL]))
    for text in ("hello", "a refund", "another refund"):
        await agent.run(text, thread_id="t")
    _, first, second, third = (request.messages for request in model.requests)
    assert second[: len(first)] == first and third[: len(second)] == second
    assert [REFUNDS.body in m.content for m in third] == [False] * 3 + [True] + [False] * 3


async def test_a_workflows_skills_go_to_its_members():
    model = ScriptedModel(["ok"])
    await Sequential("s", [Agent("a", model=model)], skills=Skills([REFUNDS])).run("a refund")
    assert REFUNDS.body in model.requests[0].messages[0].content
