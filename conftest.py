"""Settings and fixtures for every test in the repository."""

import os
from importlib.metadata import distributions
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_ignore_collect(collection_path):
    """Leave out the tests of a distribution that this environment does not have."""
    if collection_path.parent == Path(__file__).parent / "packages":
        return not any(distributions(name=f"agent-adapter-{collection_path.name}")) or None
    return None


@pytest.fixture(autouse=True, scope="session")
def scratch_home(tmp_path_factory):
    """Keep tests away from the developer's files and real credentials."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of third-party tool lists and documents that `AA_CORPUS` names."""
    if not (folder := os.environ.get("AA_CORPUS")):
        pytest.skip("set AA_CORPUS to the corpus folder to run the corpus tests")
    return Path(folder)
