"""What a gateway file may say."""

from __future__ import annotations

import io
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from agent_adapter.authoring import suggestion
from agent_adapter.cache import digest
from agent_adapter.files import read_text

from ._secrets import Secrets

MCP_SECTIONS = ("mcpServers", "servers")  # the second is VS Code's
_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)(\}?)")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.S)
_OF_A_CLIENT = re.compile(r"(command|config|workspaceFolder):(?!-)")
_HTTP = ("http", "streamablehttp", "remote", "sse")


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


def _filled(value: Any, info: ValidationInfo) -> Any:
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
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_filled)]
Span = Annotated[Amount, Field(gt=0)]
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
    tags: Names = []
    headers: dict[Key, Text] = {}
    oauth: OAuth | None = None
    timeout_s: Span | None = None
    disabled: bool = False

    @property
    def address(self) -> object:
        """What says where its calls go. Headers and the environment hold keys, which rotate."""
        return self.model_dump(include={"command", "args", "cwd", "url", "base_url"})


class McpServer(Remote):
    command: Text | None = None
    args: list[Text] = []
    env: dict[Key, Text] = {}
    env_file: Text | None = Field(None, validation_alias="envFile")
    cwd: Text | None = None
    disabled_tools: Names = Field([], validation_alias="disabledTools")
    url: Url | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    resources: bool | None = None
    prompts: Annotated[bool | Names | None, Field(union_mode="left_to_right")] = None
    """By default all, as with resources, unless `tools` has narrowed the source."""
    sampling: bool = False
    roots: bool | None = None
    """By default only for a URL: a file server takes its client's roots in place of its own."""
    shared: bool = False
    max_processes: Annotated[int, Field(ge=1), BeforeValidator(_filled)] = 10
    max_response_bytes: Annotated[int, Field(ge=1), BeforeValidator(_filled)] = 10 * 1024 * 1024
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


class SlackUser(Part):
    id: Text
    groups: Names = []


class Slack(Part):
    token: Text
    signing_secret: Text
    channel: Text
    channels: dict[Key, Text] = {}
    users: dict[Key, SlackUser]
    include_arguments: bool = True
    api_url: Url = "https://slack.com/api/"


class Apprise(Part):
    urls: Names
    groups: dict[Key, Names] = {}
    include_arguments: bool = False


class Webhook(Part):
    url: Url
    secret: Text
    include_arguments: bool = False


class Notify(Part):
    inbox_url: Url = ""
    remind_s: Span | None = None
    slack: Slack | None = None
    apprise: Apprise | None = None
    webhook: Webhook | None = None


class Collector(Part):
    url: Url
    headers: dict[Key, Text] = {}


class Traces(Collector):
    service: Text = "agent-adapter-gateway"


class Metrics(Part):
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_filled)]
    host: Text = "127.0.0.1"


class Audit(Part):
    folder: Text | None = None
    keep_days: Span | None = None
    file: Text | None = None
    syslog: Text | None = None
    otlp: Collector | None = None


class Recording(Part):
    keep_runs: Annotated[int, Field(ge=1), BeforeValidator(_filled)] = 200
    keep_days: Span | None = None


def _switch(value: Any) -> Any:
    """`true` is the section with its defaults, and `false` is none."""
    if isinstance(value, dict):
        return value
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValueError:
        raise ValueError("this must be true, false, or a mapping of keys to values") from None


class Approvals(Part):
    store: Text | None = None
    wait_s: Amount = 50  # many clients give up on a call at 60
    expires_s: Span = 86400
    leave_to_policy: Names = []
    notify: Notify = Notify.model_construct()


class Settings(Part):
    mcp_servers: dict[SourceName, McpServer] = Field(
        {}, validation_alias=AliasChoices(*MCP_SECTIONS)
    )
    openapi: dict[SourceName, Api] = {}
    python: Names = []
    policy: Any = None
    prices: dict[str, Amount] = {}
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
    logs: Annotated[Literal["text", "json"], BeforeValidator(_filled)] = "text"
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
