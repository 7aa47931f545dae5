"""What a shell command says outright: its words, and the files that they name."""

# pathlib raises on an unknown ~user and on a folder that cannot be read.
# ruff: noqa: PTH109, PTH111, PTH114, PTH118, PTH119, PTH207

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from .launchers import is_launcher
from .shell import Pattern, typed_commands
from .values import Undecided

_MAX_PATHS, _MAX_PATH = 10_000, 4096
_NAME_NO_FILES = frozenset({"echo", "printf", "cd", "pushd"})
_CHANGE_ALL = frozenset(
    {">", "rm", "rmdir", "unlink", "shred", "mv", "tee", "touch", "mkdir", "truncate"}
)
_CHANGE_ALL_BUT_FIRST = frozenset({"chmod", "chown", "chgrp"})
_COPY = frozenset({"cp", "ln", "install", "rsync"})
_IN_PLACE = re.compile(r"-[nrEpw0]*i.*|--in-place.*")
_OUTPUT = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document"), "sort": ("-o",)}
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|perl|ruby|php")
_QUOTED = re.compile(r"""['"]([^'"\n]+)['"]""")
_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")


def analyse(command: str) -> dict[str, Any]:
    """The value of `as_typed(command)`. It is not cached, since globs read the disk."""
    folder, commands = os.getcwd(), []
    paths: dict[str, None] = {}
    changes: dict[str, None] = {}
    for name, *given in typed_commands(command):
        program = (name or "").rpartition("/")[2]
        words = ["" if word is None else word for word in given]
        if program not in ("<", ">"):
            commands.append({"program": program, "args": [str(word) for word in words if word]})
        if program in ("cd", "pushd"):
            folder = next(_files((_operands(words) or ["~"])[0], folder), folder)
        for found, some in ((paths, _named), (changes, _changed)):
            for word in some(program, words, folder):
                found |= dict.fromkeys(islice(_files(word, folder), _MAX_PATHS + 1))
                if len(found) > _MAX_PATHS:
                    raise Undecided(f"the command names over {_MAX_PATHS} files")
    return {"commands": commands, "paths": [*(paths | changes)], "changes": [*changes]}


def _operands(words: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return [word for word in words[:end] if not word.startswith("-")] + words[end + 1 :]


def _named(program: str, words: list[str], folder: str) -> Iterator[str]:
    if program in _NAME_NO_FILES or is_launcher(program):
        return
    for word in words:
        if "=" in word or word.startswith("@"):  # as in --file=x, if=x and curl's @x
            yield word.rpartition("=")[2].removeprefix("@")
        if _INTERPRETER.fullmatch(program):
            yield from _QUOTED.findall(word)
    yield from _operands(words)


def _changed(program: str, words: list[str], folder: str) -> list[str]:
    operands = _operands(words)
    if program in _CHANGE_ALL_BUT_FIRST:
        return operands[1:]
    if program in ("sed", "perl") and any(map(_IN_PLACE.fullmatch, words)):
        scripts = [word for flag, word in pairwise(words) if re.fullmatch(r"-\w*[ef]", flag)]
        scripts = scripts or [word for word in operands if word][:1]
        return [word for word in operands if word not in scripts]
    if program == "dd":
        return [word.removeprefix("of=") for word in words if word.startswith("of=")]
    if program in _OUTPUT:
        return [word for flag, word in pairwise(words) if flag in _OUTPUT[program] and word != "-"]
    if program in (*_COPY, "mv") and len(operands) > 1:
        target = next((word for flag, word in pairwise(words) if flag == "-t"), operands[-1])
        sources = [word for word in operands if word is not target]
        targets = [target]
        if any(map(os.path.isdir, _files(target, folder))):
            names = (os.path.basename(file) for word in sources for file in _files(word, folder))
            targets = [os.path.join(target, name) for name in names]
        return targets + sources * (program == "mv")
    return operands if program in _CHANGE_ALL else []


def _files(word: str, folder: str) -> Iterator[str]:
    """The whole paths that a word stands for in `folder`; for a link, also where it leads."""
    if isinstance(word, Pattern) and (braces := _BRACES.fullmatch(word)):
        for choice in braces[2].split(","):
            yield from _files(Pattern(braces[1] + choice + braces[3]), folder)
    elif word and len(word) + len(folder) < _MAX_PATH and not re.search(r"[\n\0]|://", word):
        path = os.path.expanduser(word)
        matched = glob.iglob(path, root_dir=folder) if isinstance(word, Pattern) else iter(())
        for name in (next(matched, path), *islice(matched, _MAX_PATHS)):
            whole = os.path.join(folder, name)
            yield os.path.normpath(whole)
            if os.path.islink(whole) and not whole.startswith("/dev/"):
                yield os.path.realpath(whole)
