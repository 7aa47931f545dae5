import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def test_every_row_of_the_abilities_page_names_a_test_that_exists():
    lines = (ROOT / "docs/abilities.md").read_text().splitlines()
    rows = [line for line in lines if line.startswith("| ") and not line.startswith("| Ability")]
    assert rows
    for row in rows:
        named = re.findall(r"`([\w/.-]+\.py)::(test_\w+)`", row)
        assert named, row
        for file, name in named:
            source = (ROOT / "packages" / file).read_text()
            assert re.search(rf"^ *(async )?def {name}\(", source, re.MULTILINE), row
