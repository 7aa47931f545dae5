"""Skills: instructions in files, of which a turn gets those that fit it."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from unicodedata import normalize

from agent_adapter import Message
from agent_adapter.authoring import checks_types, require_count
from agent_adapter.documents import Unreadable, parse_yaml
from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text

_MAX_BYTES = 1024 * 1024
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]{{3,}})")
_COMMON = re.compile("the|and|for|with|this|that|when|use|you|your|how|what|are|from|can|please")
_CUT = "\n[cut to fit]"
_HIDDEN_HOMES = (".agents", ".claude", ".github", ".curated")
_PROSE = re.compile(r"""^(description:[ \t]+)([^\s"'|>].*(?:\n[ \t]+\S.*)*)""", re.MULTILINE)
_HINT = re.compile(r"^argument-hint:.*", re.MULTILINE)
_log = logging.getLogger("agent_adapter.agents")


@dataclass(frozen=True, slots=True)
class Skill:
    """Instructions for one kind of task; it is chosen by its name, description and tags."""

    name: str
    """What it is called."""
    description: str
    """When to use it."""
    body: str
    """The instructions themselves."""
    tags: tuple[str, ...] = ()
    """Further words to choose it by."""
    path: Path | None = None
    """The file that it came from."""


class SkillsOptions(TypedDict, total=False):
    """The keywords of `Skills`."""

    top_k: int
    min_score: float
    max_chars: int
    tags: Iterable[str]
    exclude_tags: Iterable[str]
    score: Callable[[Skill, str], float] | None


@checks_types
class Skills:
    """Skills, and the rule for choosing among them.

    Args:
        skills: Those to choose from.
        top_k: The most for one turn.
        min_score: The least that a skill must score.
        max_chars: The most text for one turn; the last skill is cut to fit.
        tags: Use only the skills that have one of these.
        exclude_tags: Leave out those that have one of these.
        score: `score(skill, text)`. By default each word of the turn scores 2 in the skill's name
            or tags, and 1 in its description.

    Raises:
        ConfigError: One of them is not a `Skill`, or two have the same name.
    """

    def __init__(
        self,
        skills: Iterable[Skill],
        *,
        top_k: int = 1,
        min_score: float = 1.0,
        max_chars: int = 100_000,
        tags: Iterable[str] = (),
        exclude_tags: Iterable[str] = (),
        score: Callable[[Skill, str], float] | None = None,
    ) -> None:
        wanted, unwanted = set(_as_tags(tags)), set(_as_tags(exclude_tags))
        by_name: dict[str, Skill] = {}
        for skill in skills:
            if not isinstance(skill, Skill):
                raise ConfigError("Skills takes Skill objects; for a folder, use Skills.load(path)")
            if (other := by_name.setdefault(skill.name, skill)) is not skill:
                where = f", in {other.path} and {skill.path}" if skill.path else ""
                raise ConfigError(f"two skills are named {skill.name!r}{where}: rename one")
        self.skills = tuple(
            skill
            for skill in by_name.values()
            if (not wanted or wanted & set(skill.tags)) and not unwanted & set(skill.tags)
        )
        self._top_k, self._min_score = require_count("top_k", top_k), min_score
        self._max_chars, self._score = require_count("max_chars", max_chars), score

    @classmethod
    @checks_types
    def load(cls, root: str | os.PathLike[str] = ".", **options: Unpack[SkillsOptions]) -> Self:
        """The skills in `root/.skills`, or else in the `SKILL.md` files under `root`.

        Args:
            root: The project's folder.
            **options: The keywords of `Skills`.

        Raises:
            ConfigError: It is not a folder, or a skill's file cannot be read.
        """
        folder = Path(root).expanduser()
        if not folder.is_dir():
            raise ConfigError(f"cannot load skills from {folder}: it is not a folder")
        folder = folder / ".skills" if (folder / ".skills").is_dir() else folder
        # Coding agents keep copies of one skill in several homes, so only the first is read.
        for home in ("", *_HIDDEN_HOMES):
            if paths := list(_files(folder, folder.name == ".skills", home)):
                break
        return cls(map(_read, paths), **options)

    def select(self, text: str) -> list[Skill]:
        """The skills for a turn that says `text`, the best first.

        Args:
            text: What the user said.
        """
        words = _words(text)
        scored = [
            (self._score(skill, text) if self._score else _overlap(skill, words), skill)
            for skill in self.skills
        ]
        best = sorted(scored, key=lambda pair: -pair[0])[: self._top_k]
        return [skill for score, skill in best if score >= self._min_score]

    def prompt(self, text: str, history: Sequence[Message] = ()) -> str:
        """What a turn gets before `text`, without the skills that `history` already has.

        Args:
            text: What the user said.
            history: The conversation so far.
        """
        blocks, room = [], self._max_chars
        for skill in self.select(text):
            opening, closing = f'<skill name="{skill.name}">\n', "\n</skill>\n"
            fits, body = room - len(opening) - len(closing), skill.body
            if len(body) > fits:
                _log.warning("skill %r does not fit in max_chars=%d", skill.name, self._max_chars)
                if fits <= len(_CUT):
                    break
                body = body[: fits - len(_CUT)] + _CUT
            block = opening + body + closing
            if not any(m.role == "user" and block in m.content for m in history):
                blocks.append(block)
                room -= len(block)
        return "".join(blocks)


def _words(text: str) -> set[str]:
    found = (pair or word for pair, word in _WORD.findall(normalize("NFKC", text).casefold()))
    return {word.removesuffix("s") for word in found if not _COMMON.fullmatch(word)}


def _overlap(skill: Skill, words: set[str]) -> int:
    named = words & _words(" ".join([skill.name, *skill.tags]))
    return 2 * len(named) + len((words & _words(skill.description)) - named)


def _files(root: Path, any_markdown: bool, hidden_home: str) -> Iterator[Path]:
    def is_searched(path: Path) -> bool:
        if path.name == "node_modules" or (path.name[0] == "." and path.name != hidden_home):
            return False
        return not path.is_symlink() or path.name == "skills" or (path / "SKILL.md").is_file()

    seen: set[str] = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if is_searched(Path(folder, name)))
        if main := [name for name in files if name.casefold() == "skill.md"]:
            inner.clear()  # the rest of the folder is that skill's own material
        elif any_markdown:
            main = sorted(name for name in files if name.casefold().endswith(".md"))
        yield from (Path(folder, name) for name in main if name.casefold() != "readme.md")


def _read(path: Path) -> Skill:
    text = read_text(path, max_bytes=_MAX_BYTES)
    head: Any = {}
    if found := _FRONT_MATTER.match(text):
        try:
            head = _front_matter(found[1].replace("\xa0", " ")) or {}
        except Unreadable as error:
            above = text.count("\n", 0, found.start(1))
            raise ConfigError(
                f"{path}{f', line {above + error.line}' if error.line else ''}: the front matter "
                f"is refused: {error}; put a value that has a colon in quotes"
            ) from None
        text = text[found.end() :]
    if not isinstance(head, dict):
        raise ConfigError(f"{path}: the front matter must have keys, such as name and description")
    body = text.strip()
    name = head.get("name") or (path.parent.name if path.stem.casefold() == "skill" else path.stem)
    about = head.get("description") or body.partition("\n")[0].lstrip("# ")
    tags = head.get("tags") or []
    texts = [name, about, *(tags if isinstance(tags, list) else [tags])]
    if not all(isinstance(value, str) for value in texts):
        raise ConfigError(f"{path}: name and description must be text, and tags a list of text")
    return Skill(name, about, body, _as_tags(tags), path)


def _front_matter(text: str) -> Any:
    parse = partial(parse_yaml, unquoted=_scalar, last_key_wins=True)
    try:
        return parse(text)
    except Unreadable:
        # Other agents take prose with colons, and hints such as `[order] [reason]`, unquoted.
        return parse(_PROSE.sub(lambda m: m[1] + _quoted(m[2]), _HINT.sub("", text)))


def _scalar(text: str) -> str | None:
    return None if text in ("~", "null", "Null", "NULL") else text


def _quoted(prose: str) -> str:
    return json.dumps(" ".join(prose.split()), ensure_ascii=False)


def _as_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(tag.strip() for tag in (tags.split(",") if isinstance(tags, str) else tags))
