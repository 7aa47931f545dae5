"""The programs whose job is to run another one, and what they run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .values import Unknown

Words = list[str | None]
"""A command's words. None is one that is known only when it runs."""
Launched = Words | str | Unknown
"""A command, a script, or something that cannot be told."""


class _Launcher(NamedTuple):
    flags: str = ""
    """Its options that take no value, short and long."""
    valued: str = ""
    operands: int = 0
    """How many words come between its options and the command."""


# An option that is not listed may change what is run, or take the next word, and is a doubt.
_LAUNCHERS = {
    "builtin": _Launcher(),
    "busybox": _Launcher(),
    "command": _Launcher("-p"),
    "doas": _Launcher("-n", "-u"),
    "env": _Launcher("- -i -0 -v --ignore-environment", "-u -C --unset --chdir"),
    "exec": _Launcher("-c -l"),
    "ionice": _Launcher("-t", "-c -n"),
    "nice": _Launcher("", "-n --adjustment"),
    "nohup": _Launcher(),
    "setsid": _Launcher("-c -f -w --fork --wait"),
    "stdbuf": _Launcher("", "-i -o -e --input --output --error"),
    "sudo": _Launcher("-A -b -E -H -k -n -P -S --non-interactive", "-u -g -p -D --user --group"),
    "time": _Launcher("-p -v", "-f"),
    "timeout": _Launcher("-v --foreground --preserve-status", "-k -s --kill-after --signal", 1),
    "toybox": _Launcher(),
    "xargs": _Launcher(
        "-0 -r -t -x --null --no-run-if-empty", "-a -d -E -I -L -n -P -s --max-args"
    ),
}
_LAUNCHERS |= {f"g{name}": _LAUNCHERS[name] for name in ("env", "nice", "timeout", "xargs")}
# Package managers' ways to run a program in a project's environment.
_RUNNERS = {
    "bundle exec": _Launcher(),
    "bunx": _Launcher("--bun", "-p --package"),
    "conda run": _Launcher("--no-capture-output --live-stream", "-n -p --name --prefix"),
    "direnv exec": _Launcher(operands=1),
    "npm exec": _Launcher("-y --yes --no", "-p --package"),
    "npx": _Launcher("-y --yes --no --no-install", "-p --package"),
    "pdm run": _Launcher(),
    "pipenv run": _Launcher(),
    "pipx run": _Launcher("", "--spec"),
    "pixi run": _Launcher("--frozen --locked", "-e --environment"),
    "pnpm dlx": _Launcher(),
    "pnpm exec": _Launcher(),
    "poetry run": _Launcher(),
    "uv run": _Launcher(
        "-q --quiet --frozen --locked --no-sync --no-project --offline --isolated --all-extras "
        "--all-groups --dev --no-dev --active",
        "-p --python --with --extra --group --package --project",
    ),
    "uvx": _Launcher("-q --quiet --offline", "-p --python --from --with"),
    "yarn dlx": _Launcher(),
}
_RUNNERS |= {f"{name} run": _RUNNERS["conda run"] for name in ("mamba", "micromamba")}
_LAUNCHERS |= _RUNNERS
_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh", "rbash", "mksh"})
_OPAQUE = frozenset(
    [
        "source",
        ".",
        "alias",
        "enable",
        "hash",
        "fc",
        "coproc",
        "su",
        "runuser",
        "pkexec",
        "chroot",
        "nsenter",
        "unshare",
        "flock",
        "watch",
        "script",
        "strace",
        "ltrace",
        "taskset",
        "chrt",
        "parallel",
        "setpriv",
        "systemd-run",
        "at",
        "batch",
        "fish",
        "csh",
        "tcsh",
        "mapfile",
        "readarray",
        "complete",
        "compgen",
        "bind",
        "let",
        "prlimit",
        "fakeroot",
        "setarch",
        "sg",
        "run0",
        "gosu",
        "noglob",
        "unbuffer",
        "caffeinate",
        "bwrap",
        "capsh",
        "chpst",
        "chronic",
        "cpulimit",
        "daemonize",
        "dbus-run-session",
        "eatmydata",
        "entr",
        "faketime",
        "firejail",
        "gdb",
        "hyperfine",
        "ifne",
        "linux32",
        "linux64",
        "lldb",
        "nix-shell",
        "nocache",
        "numactl",
        "perf",
        "proot",
        "proxychains",
        "proxychains4",
        "pwsh",
        "powershell",
        "rlwrap",
        "sandbox-exec",
        "screen",
        "setuidgid",
        "sshpass",
        "ssh-agent",
        "start-stop-daemon",
        "su-exec",
        "systemd-cat",
        "systemd-inhibit",
        "tini",
        "tmux",
        "torsocks",
        "valgrind",
        "watchexec",
        "xvfb-run",
    ]
)
_SETTERS = frozenset({"read", "printf", "getopts"})
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_SHELL_FLAGS = re.compile(r"[-+][cefluvx]+o?|[-+]o|--(login|norc|noprofile|posix)")
_CANNOT_TELL = Unknown("it hands a program code or options that cannot be followed")


def launched_by(
    program: str, arguments: Words, steers: Callable[[str | None], bool]
) -> Iterator[Launched]:
    """What `program` runs. `steers` tells a word that sets a variable such as PATH."""
    if program in _SHELLS:
        yield _script_of(arguments)
    elif program in ("eval", "trap"):
        code = arguments if program == "eval" else [word for word in arguments if word != "--"][:1]
        yield _CANNOT_TELL if None in code else " ".join(word or "" for word in code)
    elif program == "find":
        yield from _run_by_find(arguments)
    elif program in _OPAQUE:
        yield _CANNOT_TELL
    elif program in _SETTERS and (program != "printf" or arguments[:1] in (["-v"], [None])):
        yield from [_CANNOT_TELL] * any(steers(word) for word in arguments)
    elif program in _LAUNCHERS and not (program == "command" and arguments[:1] in (["-v"], ["-V"])):
        yield from _wrapped(program, list(arguments), steers)
    elif verbs := [name.split()[1] for name in _RUNNERS if name.startswith(f"{program} ")]:
        first, *rest = arguments or [""]
        if first in verbs:
            yield from _wrapped(f"{program} {first}", rest, steers)
        elif first is None or (first.startswith("-") and {None, *verbs} & {*rest}):
            yield _CANNOT_TELL


def is_launcher(program: str) -> bool:
    """Whether its arguments are another command, which is read by itself."""
    return program in _LAUNCHERS or program in _SHELLS or program == "eval"


def changes_folder(words: Words) -> bool:
    """Whether what follows this command, or what it runs, may be in another folder."""
    program, options = (words[0] or "").rpartition("/")[2], [word or "" for word in words[1:]]
    return program in ("cd", "pushd", "popd") or (
        program in ("env", "sudo", "find")
        and any(word.startswith(("-C", "-D", "--chdir", "-execdir", "-okdir")) for word in options)
    )


def _script_of(arguments: Words) -> Launched:
    rest, has_script = list(arguments), False
    while rest and rest[0] is not None and _SHELL_FLAGS.fullmatch(flag := rest[0]):
        has_script |= flag.startswith("-") and not flag.startswith("--") and "c" in flag
        del rest[: 2 if flag.endswith("o") else 1]
    script = rest[0] if rest and has_script else None
    return _CANNOT_TELL if script is None or script.startswith(("-", "+")) else script


def _run_by_find(arguments: Words) -> Iterator[Launched]:
    command: Words | None = None
    for word in arguments:
        if command is None:
            command = [] if word in _FIND_RUNS else None
            yield from [_CANNOT_TELL] * (word is None)
        elif word == ";" or (word == "+" and command[-1:] == [None]):
            yield command
            command = None
        else:
            command.append(None if word is None or "{}" in word else word)
    if command is not None:
        yield command
        yield _CANNOT_TELL


def _wrapped(program: str, rest: Words, steers: Callable[[str | None], bool]) -> Iterator[Launched]:
    launcher, values = _LAUNCHERS[program], dict[str, str | None]()
    flags, valued = launcher.flags.split(), launcher.valued.split()
    while rest and (word := rest[0]) is not None and word.startswith("-"):
        del rest[0]
        name, is_joined, value = (
            word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
        )
        if word == "--":
            break
        if name in valued and (is_joined or rest):
            values[name] = value if is_joined else rest.pop(0)
        elif word not in flags and (
            len(word) < 2 or any(f"-{one}" not in flags for one in word[1:])
        ):
            yield _CANNOT_TELL
            return
    skipped = [*values.values(), *rest[: launcher.operands]]
    del rest[: launcher.operands]
    while program in ("env", "genv", "sudo", "time") and rest and "=" in (rest[0] or ""):
        yield from [_CANNOT_TELL] * steers(rest.pop(0))
    if None in skipped:  # unquoted, it can be several words
        yield _CANNOT_TELL
    if program in ("xargs", "gxargs"):
        mark = values.get("-I")
        rest = [
            None if word is None or (mark and mark in word) else word for word in rest or ["echo"]
        ]
        rest.append(None)
    if rest:
        yield rest
