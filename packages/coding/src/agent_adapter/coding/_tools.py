"""The coding tools, and what each needs approval for."""

from __future__ import annotations

import os
from typing import Literal

from agent_adapter import ToolSpec, build_spec
from agent_adapter.approval import ConfirmRule
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.sandbox import BubblewrapSandbox, SandboxPort, code_tool

from ._files import Files
from ._folder import Folder
from ._search import Search
from ._todos import todo_list


@checks_types
def coding_tools(
    folder: str | os.PathLike[str],
    *,
    sandbox: SandboxPort | Literal[False] | None = None,
    confirm_writes: ConfirmRule = True,
    shell_timeout_s: float = 120.0,
) -> list[ToolSpec]:
    """`read_file`, `glob`, `grep`, `write_file`, `edit_file`, `todo_list` and `shell`.

    Args:
        folder: No tool reaches outside it.
        sandbox: Runs `bash` in `folder`; bubblewrap by default. False leaves out the shell.
        confirm_writes: Which writes and edits need approval. Every command does.
        shell_timeout_s: For one command.

    Raises:
        ConfigError: The sandbox's `workspace` is not the folder.
    """
    place = Folder(folder)
    files, search, tags = Files(place), Search(place), ["coding"]
    tools = [
        build_spec(read, effects="read", idempotent=True, parallel_safe=True, tags=tags)
        for read in (files.read_file, search.glob, search.grep)
    ]
    tools += [
        build_spec(write, effects="write", confirm=confirm_writes, tags=tags)
        for write in (files.write_file, files.edit_file)
    ]
    tools.append(build_spec(todo_list, idempotent=True, tags=tags))
    if sandbox is False:
        return tools
    if sandbox is None:
        sandbox = BubblewrapSandbox(
            workspace=place.root, languages=["bash"], memory_mb=2048, tmp_mb=256, workdir_mb=1024
        )
    elif getattr(sandbox, "workspace", None) != place.root:
        raise ConfigError(
            "the shell would not see the files: the sandbox's `workspace` must be the folder, as "
            "in BubblewrapSandbox(workspace=folder, languages=['bash'])"
        )
    network = getattr(sandbox, "network", False)
    shell = code_tool(
        sandbox,
        name="shell",
        description=(
            f"Run bash commands in the project's folder for up to {shell_timeout_s:g} s, "
            f"{'with' if network else 'without'} network access. Only changes to that folder last."
        ),
        languages=["bash"],
        timeout_s=shell_timeout_s,
        max_output_bytes=20_000,
        network=network,
        tags=tags,
    )
    return [*tools, shell]
