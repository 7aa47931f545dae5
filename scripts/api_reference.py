"""A hook for mkdocs that adds a page of the API reference for each distribution.

mkdocstrings cannot see a namespace that is split over folders, so it reads a merged copy.
"""

import shutil
import sys
from pathlib import Path

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

sys.path.insert(0, str(Path(__file__).parent))
from workspace import ROOT, distributions, merge_sources

MERGED = ROOT / ".cache" / "merged"


def page_of(name):
    return f"reference/{name}.md"


@event_priority(100)  # before mkdocstrings looks for its paths
def on_config(config):
    shutil.rmtree(MERGED, ignore_errors=True)
    merge_sources(ROOT, MERGED)
    names = sorted(distributions(), key=lambda name: (name != "core", name))
    config.nav.append({"API reference": [{name: page_of(name)} for name in names]})


def on_files(files, config):
    for name, distribution in distributions().items():
        blocks = "".join(f"::: {module}\n" for module in distribution.public_modules)
        files.append(File.generated(config, page_of(name), content=f"# {name}\n\n{blocks}"))
