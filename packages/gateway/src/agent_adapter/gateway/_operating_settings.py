"""What a gateway file may say of approvals, logs and monitoring."""

from __future__ import annotations

from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
)

from ._fields import Amount, Count, Key, Names, Part, Span, Text, Url, filled


class SlackUser(Part):
    id: Text
    groups: Names = Field([])


class Slack(Part):
    token: Text
    signing_secret: Text
    channel: Text
    channels: dict[Key, Text] = Field({})
    users: dict[Key, SlackUser]
    include_arguments: bool = True
    api_url: Url = "https://slack.com/api/"


class Apprise(Part):
    urls: Names
    groups: dict[Key, Names] = Field({})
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
    headers: dict[Key, Text] = Field({})


class Traces(Collector):
    service: Text = "agent-adapter-gateway"


class Metrics(Part):
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(filled)]
    host: Text = "127.0.0.1"


class Audit(Part):
    folder: Text | None = None
    keep_days: Span | None = None
    file: Text | None = None
    syslog: Text | None = None
    otlp: Collector | None = None


class Recording(Part):
    keep_runs: Count = 200
    keep_days: Span | None = None


class Approvals(Part):
    store: Text | None = None
    wait_s: Amount = 50  # many clients give up on a call at 60
    expires_s: Span = 86400
    leave_to_policy: Names = Field([])
    notify: Notify = Notify.model_construct()
