import sys


def test_the_public_names_match_their_snapshots(root, run):
    """After adding a name, run `python scripts/public_api.py`. Removing one breaks users."""
    assert run(sys.executable, root / "scripts/public_api.py", "--check") == ""
