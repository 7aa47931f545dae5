"""What holds for whichever distributions an environment has."""

import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

EXAMPLES = [
    file
    for file in sorted(Path(__file__).resolve().parent.parent.glob("docs/examples/frameworks/*.py"))
    if any(distributions(name="agent-adapter-" + file.stem.removeprefix("with_")))
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_a_frameworks_example_prints_what_its_page_says(example, run, tmp_path):
    assert run(sys.executable, example, cwd=tmp_path) == example.with_suffix(".out").read_text()


def test_the_public_names_match_their_snapshots(root, run):
    """After adding a name, run `python scripts/public_api.py`. Removing one breaks users."""
    assert run(sys.executable, root / "scripts/public_api.py", "--check") == ""
