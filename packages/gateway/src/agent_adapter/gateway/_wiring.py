"""The gateway's parts, in the order in which they are built. They close in reverse."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from agent_adapter.approval import ApprovalRequest
from agent_adapter.audit import KEY_ENV, audit
from agent_adapter.cost import Ledger, Prices
from agent_adapter.errors import ConfigError
from agent_adapter.runs import record

from ._binding import BoundApproval
from ._log import log
from ._parts import Recipe, Site
from ._stores import approvals_at


@contextmanager
def _audit_log(site: Site) -> Iterator[None]:
    if not site.settings.audit:
        yield
        return
    if not os.environ.get(KEY_ENV):
        raise ConfigError(
            f"the audit log needs a key: set {KEY_ENV} to a secret that you keep, such as "
            "the output of `openssl rand -hex 32`, or write `audit: false`"
        )
    with audit(site.executor, fail_closed=True, all_calls=True) as sink:
        yield
        site.executor.sink.remove(sink)  # once it has stopped, it would let no call start


@contextmanager
def _recorder(site: Site) -> Iterator[None]:
    if not site.settings.record:
        yield
        return
    keeps = site.settings.record_content
    with record(site.executor, source="gateway", capture_content=keeps) as sink:
        yield
        site.executor.sink.remove(sink)


@contextmanager
def _port(site: Site) -> Iterator[BoundApproval]:
    where = approvals_at(site.settings)
    store = "URL" if "://" in where else shlex.quote(where)  # a URL has a password

    def announce(request: ApprovalRequest) -> None:
        command = f"agent-adapter approvals show {request.approval_id} --state {store}"
        log.info("%s waits for approval: %s", request.tool, command)

    expires_s = site.settings.approvals.expires_s
    port = BoundApproval(
        site.approvals, site.definitions, notify=announce, expires_after_s=expires_s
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
    Recipe("port", lambda it: it.approvals.expires_s, _port),
    Recipe("ledger", lambda it: (it.prices, it.tool_search), _ledger),
)
