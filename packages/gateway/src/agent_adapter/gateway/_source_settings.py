"""What a gateway file may say of a source."""

from __future__ import annotations

import io
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import (
    AliasChoices,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from agent_adapter.files import read_text

from ._fields import Count, Key, Names, Part, Span, Text, Url
from ._secrets import Secrets

_HTTP = ("http", "streamablehttp", "remote", "sse")


class OAuth(Part):
    login_as: Literal["service", "user"] = Field(validation_alias="as")
    client_id: Text
    client_secret: Text | None = None
    issuer: Url | None = None
    authorization_url: Url | None = None
    token_url: Url | None = None
    scopes: Names | None = None
    parameters: dict[Key, Text] | None = None
    list_as: Text | None = None


class Remote(Part):
    prefix: Text | None = None
    tools: Names | None = None
    tags: Names = Field([])
    headers: dict[Key, Text] = Field({})
    oauth: OAuth | None = None
    timeout_s: Span | None = None
    disabled: bool = False

    @property
    def address(self) -> object:
        """What says where its calls go. Headers and the environment hold keys, which rotate."""
        return self.model_dump(include={"command", "args", "cwd", "url", "base_url"})


class McpServer(Remote):
    command: Text | None = None
    args: list[Text] = Field([])
    env: dict[Key, Text] = Field({})
    env_file: Text | None = Field(None, validation_alias="envFile")
    cwd: Text | None = None
    disabled_tools: Names = Field([], validation_alias="disabledTools")
    confirm_tools: Names = Field([], validation_alias="confirmTools")
    url: Url | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    resources: bool | None = None
    prompts: Annotated[bool | Names | None, Field(union_mode="left_to_right")] = None
    """By default all, as with resources, unless `tools` has narrowed the source."""
    sampling: bool = False
    roots: bool | None = None
    """By default only for a URL: a file server takes its client's roots in place of its own."""
    shared: bool = False
    max_processes: Count = 10
    max_response_bytes: Count = 10 * 1024 * 1024
    idle_s: Span = 900
    # Desktop clients' own settings, which a pasted entry may have. They have no effect here.
    auto_approve: Any = Field(None, validation_alias=AliasChoices("autoApprove", "alwaysAllow"))
    timeout: Any = None
    description: Any = None
    in_vs_code: Any = Field(None, validation_alias=AliasChoices("dev", "gallery", "version"))
    _from_file: dict[str, str] = PrivateAttr({})

    @property
    def environment(self) -> dict[str, str]:
        return self._from_file | self.env

    def serves_tool(self, name: str) -> bool:
        is_barred = any(fnmatchcase(name, glob) for glob in self.disabled_tools)
        return not is_barred and (self.tools is None or name in self.tools)

    def confirms(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self.confirm_tools)

    @property
    def asks(self) -> list[str]:
        has_roots = self.url is not None if self.roots is None else self.roots
        return ["elicitation", *["sampling"] * self.sampling, *["roots"] * has_roots]

    @property
    def serves_resources(self) -> bool:
        return self.tools is None if self.resources is None else self.resources

    def serves_prompt(self, name: str) -> bool:
        wanted = self.tools is None if self.prompts is None else self.prompts
        return wanted if isinstance(wanted, bool) else name in wanted

    @property
    def is_sse(self) -> bool:
        path = urlsplit(self.url or "").path
        kind = self.type.lower()
        return kind == "sse" or (kind in ("", "remote") and path.rstrip("/").endswith("/sse"))

    @model_validator(mode="after")
    def _read_env_file(self, info: ValidationInfo) -> Self:
        if self.env_file is not None:
            text = read_text(Path(self.env_file).expanduser(), error=ValueError)
            values = dotenv_values(stream=io.StringIO(text), interpolate=False)
            self._from_file = {name: value for name, value in values.items() if value is not None}
            for name, value in self._from_file.items():
                (info.context or Secrets()).add(name, value)
        return self

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command, for a program, or url")
        kind = re.sub("[-_]", "", self.type.lower())
        if kind and kind not in (_HTTP if self.url else ("stdio", "local")):
            raise ValueError(
                f"type {self.type!r} is not supported here: it is stdio with a command, "
                "or http (Streamable HTTP) or sse with a url"
            )
        if self.url is None and self.headers:
            raise ValueError("headers are for a url; a program takes env")
        if self.url is not None and (self.args or self.env or self.cwd):
            raise ValueError("args, env and cwd are for a command; a url takes headers")
        return self


class Api(Remote):
    document: Text
    base_url: Url
    """Required, so that a changed document cannot send the headers to another host."""
