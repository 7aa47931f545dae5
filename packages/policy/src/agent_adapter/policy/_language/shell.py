"""Which programs a shell command runs, by tree-sitter's grammar of bash."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .launchers import Words, changes_folder, launched_by
from .values import Partial, Undecided, Unknown

MAX_CHARACTERS = 100_000
_MAX_DEPTH = 8
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")
# They change which file a name runs, or make any program run other code.
_STEERING = re.compile(
    r"(PATH|IFS|ENV|BASH_ENV|BASH_ALIASES|BASH_CMDS|SHELLOPTS|PS4|PROMPT_COMMAND|LD_\w+|DYLD_\w+"
    r"|BASH_FUNC_\S*?)(\[.*\])?\+?(=.*)?",
    re.DOTALL,
)
# Where the grammar and bash part ways, or bash takes a value for code.
_MISREAD = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|\S\\\n\S|\[\\?[$`]\(?.*[)`]\]|@P\}")
_SUBSTITUTION = re.compile(r"`|\$\(|[<>]\(")
_EXPANDS = re.compile(r"[*?\[{}$`]")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
# The grammar takes these for programs after `time` or `!`, and the real one for an argument.
_KEYWORDS = frozenset(
    {"!", "if", "then", "elif", "else", "while", "until", "do", "case", "function"}
)
# Bash evaluates a variable's value in these, and runs a substitution in a subscript in that value.
_EVALUATES = {
    "arithmetic_expansion": re.compile(r"\$.*[A-Za-z_$`]", re.DOTALL),
    "compound_statement": re.compile(r"\(\(.*[A-Za-z_$`]", re.DOTALL),
    "c_style_for_statement": re.compile(""),
    "subscript": re.compile(r"\w+\[(?![\d@*-]+\])"),
    "expansion": re.compile(r"\$\{(!|[\w@*]+(\[.\])?:(?![-=?+])[^}]*[A-Za-z_$`])"),
    "test_command": re.compile(r"\[\[.*\s-(eq|ne|[lg][te])\s|.*\s-v\s", re.DOTALL),
    "declaration_command": re.compile(r"\w+(\s+-\w+)*\s+-\w*i"),
}
_FOLDER = re.compile(r'^"?\$(\{(HOME|PWD)\}|(HOME|PWD)\b)')
_BUILT_IN = ("declaration_command", "unset_command", "test_command")


class _Reading:
    def __init__(self, *, keeps_patterns: bool = False) -> None:
        self.commands: list[Words] = []
        self.files: dict[str, list[str | None]] = {"reads": [], "writes": []}
        self.doubt = ""
        self.keeps_patterns = keeps_patterns
        """Words with globs or the home folder are kept, and redirections are among the commands."""

    def word(self, node: Node) -> str | None:
        return _as_typed(node) if self.keeps_patterns else _literal(node)


class Pattern(str):
    """A word that the shell expands as a glob."""


def analyse(command: str | list[str]) -> dict[str, Any]:
    """The value of `shell(command)`, for a line of shell or for a program and its arguments."""
    return _analysed(command if isinstance(command, str) else tuple(command))


@lru_cache(maxsize=64)
def _analysed(command: str | tuple[str, ...]) -> dict[str, Any]:
    if sum(map(len, [command] if isinstance(command, str) else command)) > MAX_CHARACTERS:
        raise Undecided(f"the command is over {MAX_CHARACTERS} characters")
    reading = _Reading()
    if isinstance(command, str):
        _read_script(command, reading, 0)
    else:
        _read_command(list(command), reading, 0)
    doubt = reading.doubt and f"the command is not understood in full: {reading.doubt}"
    named = [(words[0], words[1:]) for words in reading.commands if words[0] is not None]
    commands = [
        {"program": name, "args": _listed(args, "an argument is known only when the command runs")}
        for program, args in named
        for name in _names_of(program)
    ]
    programs = list(dict.fromkeys(command["program"] for command in commands))
    has_moved = any(map(changes_folder, reading.commands))
    files = {
        use: _listed(
            [None if has_moved and not (path or "").startswith("/") else path for path in paths],
            "a file is known only when the command runs: give its whole path",
        )
        for use, paths in reading.files.items()
    }
    lists: dict[str, list[Any]] = {"programs": programs, "commands": commands, **files}
    return {name: Partial(items, doubt) if doubt else items for name, items in lists.items()}


@lru_cache(maxsize=64)
def typed_commands(command: str) -> list[Words]:
    """The commands that can be made out, in order; a redirection is `[">", file]` or with `<`."""
    if len(command) > MAX_CHARACTERS:
        raise Undecided(f"the command is over {MAX_CHARACTERS} characters")
    _read_script(command, reading := _Reading(keeps_patterns=True), 0)
    return reading.commands


def _names_of(program: str) -> list[str]:
    """Both forms of a path, so that `./ls` is not allowed as `ls`, and `./rm` is denied as `rm`."""
    folder, _, name = program.rpartition("/")
    return [name] if "/" not in program or folder in _SYSTEM_FOLDERS else [program, name]


def _listed(words: Words, why: str) -> list[str]:
    known = [word for word in words if word is not None]
    return known if len(known) == len(words) else Partial(known, why)


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def _read_script(script: str, reading: _Reading, depth: int) -> None:
    source = script.encode("utf-8", "replace")
    root = Parser(_language()).parse(source).root_node
    if root.has_error or _MISREAD.search(script):
        reading.doubt = "it does not parse, or shells may read it in different ways"
    strays: dict[int, Words] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        pending += reversed(node.children)
        if node.type in _EVALUATES and _EVALUATES[node.type].match(_text(node)):
            reading.doubt = "it evaluates a variable, whose value may hold a command"
        if node.type == "redirected_statement":
            _note_strays(node, strays, reading)
        elif node.type == "command":
            words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            inline = [word for part in node.children for word in _after_target(part)]
            reading.doubt = "it has arguments inside a redirection" if inline else reading.doubt
            _read_command([*map(reading.word, words), *strays.get(node.id, ())], reading, depth)
        elif node.type in _BUILT_IN:
            reading.commands.append([_text(node.children[0]), None])
            is_hidden = any(
                part.type not in ("variable_assignment", "variable_name")
                and _steers(_literal(part))
                for part in (node.named_children if node.type == "declaration_command" else ())
            )
            reading.doubt = (
                "it may set a variable that changes what runs" if is_hidden else reading.doubt
            )
        elif node.type == "file_redirect":
            _read_redirect(node, reading)
        elif _hides_code(node, source):
            reading.doubt = "it may run code that cannot be seen"


def _read_command(words: Words, reading: _Reading, depth: int) -> None:
    if not words or not words[0] or words[0] in _KEYWORDS or depth > _MAX_DEPTH:
        reading.doubt = "a program is known only when the command runs"
        return
    reading.commands.append(words)
    for launched in launched_by(words[0].rpartition("/")[2], words[1:], _steers):
        if isinstance(launched, Unknown):
            reading.doubt = launched.why
        elif isinstance(launched, str):
            _read_script(launched, reading, depth + 1)
        else:
            _read_command(launched, reading, depth + 1)


def _steers(word: str | None) -> bool:
    return word is None or word == "-n" or bool(_STEERING.fullmatch(word))


def _note_strays(statement: Node, strays: dict[int, Words], reading: _Reading) -> None:
    """The grammar gives a redirection the words after its file, which are the command's."""
    words = [reading.word(word) for part in statement.children for word in _after_target(part)]
    last = statement.child_by_field_name("body")
    while last is not None and last.type in ("pipeline", "list", "negated_command"):
        last = last.named_children[-1]
    if words and last is not None and last.type == "command":
        strays[last.id] = words
    elif words:
        reading.doubt = "it has a program inside a redirection"


def _after_target(redirect: Node) -> list[Node]:
    if redirect.type == "heredoc_redirect":
        inner = (word for part in redirect.children for word in _after_target(part))
        return [*redirect.children_by_field_name("argument"), *inner]
    return redirect.children_by_field_name("destination")[1:]


def _read_redirect(node: Node, reading: _Reading) -> None:
    sign = next((part.type for part in node.children if not part.is_named), "")
    for target in node.children_by_field_name("destination")[:1]:
        is_descriptor = sign.endswith("&") and (target.type == "number" or _text(target) == "-")
        if not is_descriptor and target.type != "process_substitution":
            reading.files["writes" if ">" in sign else "reads"].append(_literal(target))
            if reading.keeps_patterns:
                reading.commands.append([">" if ">" in sign else "<", _as_typed(target)])


def _hides_code(node: Node, source: bytes) -> bool:
    kind, parent = node.type, node.parent
    if kind == "comment":  # only after a blank is a # the start of one
        before = source[max(node.start_byte - 2, 0) : node.start_byte]
        return before[-1:] not in b" \t\n;&|(" or before[:1] == b"\\"
    if kind == "variable_name" and parent is not None:
        is_set = parent.type in (
            "variable_assignment",
            "for_statement",
            "subscript",
        ) or "=" in _text(parent)
        return is_set and bool(_STEERING.fullmatch(_text(node)))
    if kind == "command_substitution":
        return _text(node).startswith("`") and "\\" in _text(node)
    if kind == "heredoc_body" and parent is not None:
        start = "".join(_text(part) for part in parent.children if part.type == "heredoc_start")
        seen = sum(part.type == "command_substitution" for part in node.children)
        is_quoted = any(quote in start for quote in "'\"\\")
        return not is_quoted and len(_SUBSTITUTION.findall(_text(node))) > seen
    is_in_expansion = parent is not None and parent.type in ("expansion", "concatenation")
    if kind in ("word", "regex", "extglob_pattern") or (
        kind == "raw_string" and is_in_expansion and _in_expansion(node)
    ):
        return bool(_SUBSTITUTION.search(_ESCAPED.sub("", _text(node))))
    return False


def _in_expansion(node: Node) -> bool:
    parent = node.parent
    return parent is not None and (
        parent.type == "expansion" or (parent.type == "concatenation" and _in_expansion(parent))
    )


def _literal(node: Node) -> str | None:
    """The word that the program gets; None if that is known only when the command runs."""
    kind, text = node.type, _text(node)
    is_joined = kind == "concatenation" and all(part.type == "word" for part in node.children)
    if kind in ("word", "number") or is_joined:
        is_plain = not _EXPANDS.search(_ESCAPED.sub("_", text).replace("{}", ""))
        return _ESCAPED.sub(r"\1", text) if is_plain else None
    if kind == "raw_string":
        return text[1:-1]
    if kind == "string":
        is_plain = all(part.type == "string_content" for part in node.named_children)
        return re.sub(r'\\\n|\\([$`"\\])', r"\1", text[1:-1]) if is_plain else None
    if kind in ("concatenation", "command_name"):
        parts = [_literal(part) for part in node.children]
        return None if None in parts else "".join(part or "" for part in parts)
    return None


def _as_typed(node: Node) -> str | None:
    """`_literal`, or else the word with `$HOME` as `~` and `$PWD` as `.`, which may be a glob."""
    if (word := _literal(node)) is not None:
        return word
    text = _FOLDER.sub(lambda found: "~" if "HOME" in found[0] else ".", _text(node))
    if "$" in text or "`" in text or node.type == "process_substitution":
        return None
    return Pattern(_ESCAPED.sub(r"\1", re.sub("['\"]", "", text)))


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")
