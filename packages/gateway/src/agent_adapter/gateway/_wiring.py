"""The gateway's parts, in the order in which they are built. They close in reverse."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from agent_adapter.approval import ApprovalRequest
from agent_adapter.audit import (
    KEY_ENV,
    AuditFeed,
    CallerNames,
    JsonLinesFeed,
    OtlpFeed,
    StateAuditStore,
    SyslogFeed,
    audit,
)
from agent_adapter.cost import Ledger, Prices
from agent_adapter.errors import ConfigError
from agent_adapter.runs import record

from ._binding import BoundApproval
from ._log import log
from ._monitoring import metrics, traces
from ._notifying import notifiers
from ._operating_settings import Audit
from ._parts import Recipe, Site
from ._stores import approvals_at


def feeds(wanted: Audit) -> Iterator[AuditFeed]:
    """Those that go over the network. Making one contacts nobody."""
    if wanted.syslog:
        yield SyslogFeed(wanted.syslog)
    if wanted.otlp:
        yield OtlpFeed(wanted.otlp.url, wanted.otlp.headers)


@contextmanager
def _audit_log(site: Site) -> Iterator[None]:
    if (wanted := site.settings.audit) is None:
        yield
        return
    if not os.environ.get(KEY_ENV):
        raise ConfigError(
            f"the audit log needs a key: set {KEY_ENV} to a secret that you keep, such as "
            "the output of `openssl rand -hex 32`, or write `audit: false`"
        )
    state = site.executor.state
    assert state is not None
    copies: list[AuditFeed] = [CallerNames(state), *feeds(wanted)]
    copies += [JsonLinesFeed(wanted.file)] if wanted.file else []
    kept: dict[str, Any] = {"keep_days": wanted.keep_days}
    if wanted.folder:
        kept["folder"] = wanted.folder
    elif "://" in (site.settings.state or ""):  # a replica's disk may not last
        kept = {"store": StateAuditStore(state, **kept)}
    sink = audit(site.executor, fail_closed=True, all_calls=True, feeds=copies, **kept)
    with sink, site.listening(sink):
        yield


@contextmanager
def _recorder(site: Site) -> Iterator[None]:
    if (wanted := site.settings.record) is None:
        yield
        return
    sink = record(
        site.executor,
        source="gateway",
        capture_content=site.settings.record_content,
        keep_runs=wanted.keep_runs,
        keep_days=wanted.keep_days,
    )
    with sink, site.listening(sink):
        yield


def _notifiers(site: Site) -> nullcontext[dict[str, Any]]:
    return nullcontext(notifiers(site.settings.approvals.notify))


@contextmanager
def _port(site: Site) -> Iterator[BoundApproval]:
    where = approvals_at(site.settings)
    store = "URL" if "://" in where else shlex.quote(where)  # a URL has a password

    def announce(request: ApprovalRequest) -> None:
        command = f"agent-adapter approvals show {request.approval_id} --state {store}"
        log.info("%s waits for approval: %s", request.tool, command)

    port = BoundApproval(
        site.approvals,
        site.definitions,
        notify=[announce, *site.parts["notifiers"].values()],
        expires_after_s=site.settings.approvals.expires_s,
        remind_every_s=site.settings.approvals.notify.remind_s,
    )
    try:
        yield port
    finally:
        port.outbox.stop()


def _ledger(site: Site) -> nullcontext[Ledger]:
    # Or under a glob, `call_tool` would be charged beside the tool that it calls.
    free = {"search_tools": 0.0, "call_tool": 0.0} if site.settings.tool_search else {}
    tools = {name: {"per_call": usd} for name, usd in (free | site.settings.prices).items()}
    return nullcontext(Ledger(prices=Prices.default().merged({"tools": tools})))


PARTS = (
    Recipe("audit", lambda it: it.audit, _audit_log),
    Recipe("recorder", lambda it: (it.record, it.record_content), _recorder),
    Recipe("metrics", lambda it: it.metrics, metrics),
    Recipe("traces", lambda it: it.traces, traces),
    Recipe("notifiers", lambda it: it.approvals.notify, _notifiers),
    Recipe("port", lambda it: (it.approvals.expires_s, it.approvals.notify), _port),
    Recipe("ledger", lambda it: (it.prices, it.tool_search), _ledger),
)
