"""The kinds of value in a gateway file, and the variables in them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from agent_adapter.authoring import suggestion

_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)(\}?)")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.S)
_OF_A_CLIENT = re.compile(r"(command|config|workspaceFolder):(?!-)")


def _expanded(text: str, info: ValidationInfo) -> str:
    """The context of the validation is a `Secrets`, which is told of each variable."""

    def value(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if found[0] == "${userHome}":
            return str(Path.home())
        if _OF_A_CLIENT.match(found[2]):
            raise ValueError(
                "only a desktop client can fill this in: write the value, or ${NAME} for an "
                "environment variable"
            )
        if not found[3] or (variable := _VARIABLE.fullmatch(found[2])) is None:
            raise ValueError("write ${NAME} or ${NAME:-default}, or $${ for the text ${")
        name, default = variable.groups()
        if (given := os.environ.get(name) or default) is None:
            raise ValueError(f"the environment variable {name} is not set, or is empty")
        if given != default and info.context is not None:
            info.context.add(name, given)
        return given

    return _REFERENCE.sub(value, text)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def filled(value: Any, info: ValidationInfo) -> Any:
    return _expanded(value, info) if isinstance(value, str) else value


def _no_comment(text: str) -> str:
    # YAML reads it as text, so an entry that was commented out would take effect.
    if re.match(r'//[\s"]|/\*[\s"]', text):
        raise ValueError("this is a comment in JSON but not in YAML: start it with #")
    return text


def _url(url: str) -> str:
    if not (is_url(url) and urlsplit(url).hostname):
        raise ValueError("this must be like https://example.com/path")
    return url


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _source_name(name: str) -> str:
    if not name.strip():
        raise ValueError("a source needs a name")
    return name


Key = Annotated[str, AfterValidator(_no_comment)]
Text = Annotated[Key, BeforeValidator(_as_text), AfterValidator(_expanded)]
Url = Annotated[Text, AfterValidator(_url)]
Names = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(filled)]
Span = Annotated[Amount, Field(gt=0)]
Count = Annotated[int, Field(ge=1), BeforeValidator(filled)]
SourceName = Annotated[Key, AfterValidator(_source_name)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("this must be a mapping of keys to values")
        known: list[str] = []
        for name, field in cls.model_fields.items():
            alias = field.validation_alias or name
            known += map(str, alias.choices if isinstance(alias, AliasChoices) else [alias])
        for key in data:
            if key not in known and key != "$schema":
                raise UnknownKey(key, suggestion(key, known) or f"; known: {', '.join(known)}")
        # A section whose items are all commented out is left with no value.
        return {k: v for k, v in data.items() if v is not None and (v != "" or k == "prefix")}


class UnknownKey(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key{hint}")
        self.key = key
