"""What a gateway file may say."""

from __future__ import annotations

import os
import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from agent_adapter.authoring import suggestion

_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)(\}?)")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.S)
_HTTP = ("http", "streamablehttp")


def _expanded(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        if not found[3] or (variable := _VARIABLE.fullmatch(found[2])) is None:
            raise ValueError("write ${NAME} or ${NAME:-default}, or $${ for the text ${")
        name, default = variable.groups()
        if (given := os.environ.get(name) or default) is None:
            raise ValueError(f"the environment variable {name} is not set, or is empty")
        return given

    return _REFERENCE.sub(value, text)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _filled(value: Any) -> Any:
    return _expanded(value) if isinstance(value, str) else value


def _source_name(name: str) -> str:
    if not name.strip():
        raise ValueError("a source needs a name")
    return name


Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(_expanded)]
Names = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_filled)]
Span = Annotated[Seconds, Field(gt=0)]
SourceName = Annotated[str, AfterValidator(_source_name)]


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


class Remote(Part):
    prefix: Text | None = None
    tools: Names | None = None
    tags: Names = []
    headers: dict[str, Text] = {}
    timeout_s: Span | None = None
    disabled: bool = False


class McpServer(Remote):
    command: Text | None = None
    args: list[Text] = []
    env: dict[str, Text] = {}
    cwd: Text | None = None
    url: Text | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    # Desktop clients' own settings, which a pasted entry may have. They have no effect here.
    auto_approve: Any = Field(None, validation_alias=AliasChoices("autoApprove", "alwaysAllow"))
    timeout: Any = None
    description: Any = None

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command, for a program, or url")
        kind = re.sub("[-_]", "", self.type.lower())
        if kind and kind not in (_HTTP if self.url else ("stdio",)):
            raise ValueError(
                f"type {self.type!r} is not supported here: it is stdio with a command, "
                "or http (Streamable HTTP) with a url"
            )
        if self.url is None and self.headers:
            raise ValueError("headers are for a url; a program takes env")
        if self.url is not None and (self.args or self.env or self.cwd):
            raise ValueError("args, env and cwd are for a command; a url takes headers")
        if self.url is not None and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        return self


class Api(Remote):
    document: Text
    base_url: Text
    """Required, so that a changed document cannot send the headers to another host."""


class Approvals(Part):
    store: Text = ".agent_adapter/approvals.db"
    wait_s: Seconds = 50  # many clients give up on a call at 60
    expires_s: Span = 86400
    leave_to_policy: Names = []


class Settings(Part):
    mcp_servers: dict[SourceName, McpServer] = Field({}, validation_alias="mcpServers")
    openapi: dict[SourceName, Api] = {}
    python: Names = []
    policy: Any = None
    approvals: Approvals = Approvals.model_construct()
    audit: bool = True
    record: bool = True
    record_content: bool = False
    tool_search: bool = False
    refresh_s: Span = 15

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        if not (self.mcp_servers or self.openapi or self.python):
            raise ValueError("it has no sources: add one under mcpServers, openapi or python")
        for name in self.mcp_servers.keys() & self.openapi.keys():
            raise ValueError(f"{name!r} is under both mcpServers and openapi: rename one")
        if not isinstance(self.policy, dict | str | None):
            raise ValueError("policy must be a file's name, or a mapping with keys such as rules")
        return self
