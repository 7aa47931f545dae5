"""The checks that a sandbox and its tool share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from agent_adapter.authoring import require_type, suggestion
from agent_adapter.errors import ConfigError

from ._port import CODE_FILES, InputFiles


def checked_languages(given: Iterable[str], known: Iterable[str] | None = None) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))
    if not names:
        raise ConfigError("languages must name at least one, such as 'python'")
    offered = list(names if known is None else known)
    for name in names:
        if require_type("a language", name, str) not in offered:
            raise ConfigError(
                f"this sandbox does not run {name!r}{suggestion(name, offered)}; its languages "
                f"are {', '.join(offered)}"
            )
    return names


def stays_inside(name: str) -> bool:
    return (
        not {"\\", "\0"} & set(name)
        and name[1:2] != ":"
        and not {"", ".", ".."} & set(name.split("/"))
    )


def checked_files(files: InputFiles | None, languages: Iterable[str]) -> dict[str, bytes]:
    found = {}
    for name, data in require_type("files", {} if files is None else files, Mapping).items():
        if not isinstance(name, str) or not stays_inside(name):
            raise ConfigError(f"file {name!r} needs a relative name without '..', like 'in/a.csv'")
        if not isinstance(data, bytes | str):
            raise ConfigError(f"file {name!r} must be bytes or text, got {type(data).__name__}")
        found[name] = data.encode(errors="replace") if isinstance(data, str) else data
    folders = {str(folder) for name in found for folder in PurePosixPath(name).parents}
    if both := folders & found.keys():
        raise ConfigError(f"{min(both)!r} in files is both a file and a folder: rename one")
    for taken in map(CODE_FILES.get, languages):
        if taken in found or taken in folders:
            raise ConfigError(f"the code is saved as {taken!r}: give that file another name")
    return found


def checked_env(env: Mapping[str, str] | None) -> dict[str, str]:
    found = dict(require_type("env", {} if env is None else env, Mapping))
    for name, value in found.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise ConfigError(f"{name!r} in env is no variable name: use letters, digits and _")
        if not isinstance(value, str) or "\0" in value:
            raise ConfigError(f"env[{name!r}] must be text without a NUL")
    return found


def require_network(wanted: bool, allowed: bool) -> None:
    if require_type("network", wanted, bool) and not allowed:
        raise ConfigError("this sandbox has no network: make it with network=True to allow it")
