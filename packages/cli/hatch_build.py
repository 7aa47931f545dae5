"""Ship the project's docs with the command line, whose `guide` is made from them."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludeDocs(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":  # it reads them from the checkout
            return
        root = Path(self.root)
        docs = root / "docs" if (root / "docs").is_dir() else root.parent.parent / "docs"
        into = "docs" if self.target_name == "sdist" else "agent_adapter/cli/_docs"
        for file in docs.rglob("*"):
            if file.suffix in (".md", ".py", ".out", ".yaml"):
                name = file.relative_to(docs).as_posix()
                build_data["force_include"][str(file)] = f"{into}/{name}"
