import pytest

from agent_adapter.agents import Skills


def write(folder, head="description: Refunds", body="Be exact."):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\n{head}\n---\n{body}")
    return folder


def names(root):
    return [skill.name for skill in Skills.load(root).skills]


def test_a_hidden_home_is_read_only_when_there_are_no_other_skills(tmp_path):
    write(tmp_path / ".agents/skills/refunds")
    write(tmp_path / ".claude/skills/refunds")
    assert names(tmp_path) == ["refunds"]
    write(tmp_path / "skills/own")
    assert names(tmp_path) == ["own"]


def test_a_linked_skill_is_read_once_and_a_cycle_ends(tmp_path):
    shared = write(tmp_path / ".shared/refunds")
    for name in ("refunds", "same"):
        (tmp_path / name).symlink_to(shared)
    (tmp_path / "skills").symlink_to(tmp_path)
    assert names(tmp_path) == ["refunds"]


@pytest.mark.parametrize("gap", [" ", "\n  "])
def test_a_description_may_have_colons(tmp_path, gap):
    write(tmp_path / "a", f'description: Returns. Covers:{gap}"late": yes\nargument-hint: [a] [b]')
    assert Skills.load(tmp_path).skills[0].description == 'Returns. Covers: "late": yes'


def test_a_long_skill_is_whole_and_a_cut_is_logged(tmp_path, caplog):
    write(tmp_path / "refunds", body="A step.\n" * 3000 + "The last rule.")
    assert "The last rule." in Skills.load(tmp_path).prompt("refund")
    assert "The last rule." not in Skills.load(tmp_path, max_chars=4000).prompt("refund")
    assert "max_chars=4000" in caplog.text


def test_pasted_front_matter_and_decomposed_accents_still_find_the_skill(tmp_path):
    head = "name: 2048\ndescription:\xa0Re\u0301sume\u0301\xa0tips\nlicense: MIT\nlicense: MIT"
    (tmp_path / "SKILL.md").write_text(f"---\n{head}\n---\nBody", "utf-8")
    assert [skill.name for skill in Skills.load(tmp_path).select("my résumé")] == ["2048"]
