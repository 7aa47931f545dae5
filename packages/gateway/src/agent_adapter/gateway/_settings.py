"""What a gateway file may say, at its top level."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    PrivateAttr,
    TypeAdapter,
    model_validator,
)

from agent_adapter.cache import digest

from ._fields import Amount, Key, Names, Part, SourceName, Span, Text, Url, filled
from ._operating_settings import Approvals, Audit, Metrics, Recording, Traces
from ._secrets import Secrets
from ._source_settings import Api, McpServer

MCP_SECTIONS = ("mcpServers", "servers")  # the second is VS Code's


class SignInSection(Part):
    """The options of `SignIn`, which has their defaults."""

    issuer: Url
    url: Url
    audience: Names | None = None
    scopes: Names | None = None
    required_scopes: Names | None = None
    id_claim: Text | None = None
    groups_claim: Names | None = None
    claims: dict[Key, Text] | None = None
    approver_groups: Names | None = None
    client_id: Text | None = None
    client_secret: Text | None = None
    login_parameters: dict[Key, Text] | None = None
    session_s: Span | None = None
    algorithms: Names | None = None
    jwks_url: Url | None = None


def _switch(value: Any) -> Any:
    """`true` is the section with its defaults, and `false` is none."""
    if isinstance(value, dict):
        return value
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValueError:
        raise ValueError("this must be true, false, or a mapping of keys to values") from None


class Settings(Part):
    mcp_servers: dict[SourceName, McpServer] = Field(
        {}, validation_alias=AliasChoices(*MCP_SECTIONS)
    )
    openapi: dict[SourceName, Api] = Field({})
    python: Names = Field([])
    policy: Any = None
    prices: dict[str, Amount] = Field({})
    sign_in: SignInSection | None = None
    state: Text | None = None
    run: Annotated[Text, Field(pattern=r"^[\w.-]{0,64}$")] = ""
    named_runs: bool = False
    approvals: Approvals = Approvals.model_construct()
    audit: Annotated[Audit | None, BeforeValidator(_switch)] = Audit.model_construct()
    record: Annotated[Recording | None, BeforeValidator(_switch)] = Recording.model_construct()
    record_content: bool = False
    metrics: Metrics | None = None
    traces: Traces | None = None
    logs: Annotated[Literal["text", "json"], BeforeValidator(filled)] = "text"
    tool_search: bool = False
    refresh_s: Span = 15
    of_a_client: Any = Field(
        None, validation_alias=AliasChoices("inputs", "globalShortcut", "preferences")
    )
    _left_out: list[str] = PrivateAttr([])
    _secrets: Secrets

    def model_post_init(self, secrets: Secrets | None, /) -> None:
        self._secrets = secrets or Secrets()

    @property
    def secrets(self) -> Secrets:
        return self._secrets

    @property
    def left_out(self) -> list[str]:
        """The keys of a desktop client's file that mean nothing here."""
        return self._left_out

    @property
    def files(self) -> list[Path]:
        """The other files whose changes reload the gateway."""
        named = [self.policy, *(server.env_file for server in self.mcp_servers.values())]
        return [Path(name).expanduser() for name in named if isinstance(name, str)]

    @property
    def digest(self) -> str:
        return digest(self._secrets.masked(self.model_dump(mode="json")))

    def needs_restart(self, old: Settings) -> str:
        """The setting that differs and that a running gateway cannot change, if any."""
        fixed = {
            "sign_in": (self.sign_in, old.sign_in),
            "logs": (self.logs, old.logs),
            "state": (self.state, old.state),
            "approvals.store": (self.approvals.store, old.approvals.store),
        }
        return next((name for name, (new, was) in fixed.items() if new != was), "")

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        if not (self.mcp_servers or self.openapi or self.python):
            raise ValueError("it has no sources: add one under mcpServers, openapi or python")
        for name in self.mcp_servers.keys() & self.openapi.keys():
            raise ValueError(f"{name!r} is under both mcpServers and openapi: rename one")
        if not isinstance(self.policy, dict | str | None):
            raise ValueError("policy must be a file's name, or a mapping with keys such as rules")
        return self
