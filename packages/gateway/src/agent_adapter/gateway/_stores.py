"""Where the gateway keeps its state."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import agent_adapter as aa
from agent_adapter.approval import ApprovalStore, StateApprovalStore
from agent_adapter.state import StateStore, open_state

from ._settings import Settings

_STATE = ".agent_adapter/approvals.db"
_opened = cache(open_state)


def open_stores(settings: Settings) -> tuple[StateStore, ApprovalStore]:
    state = open_state(_located(settings.state or approvals_at(settings)))
    if settings.state and settings.approvals.store:
        return state, aa.open_store(approvals_at(settings), "approvals")
    return state, StateApprovalStore(state)


def state_for_logins(settings: Settings) -> StateStore:
    """`gateway lock` needs them too, with no gateway; a reload opens no more connections."""
    return _opened(_located(settings.state or approvals_at(settings)))


def approvals_at(settings: Settings) -> str:
    return _located(settings.approvals.store or settings.state or _STATE)


def _located(store: str) -> str:
    if "://" in store:
        return store
    path = Path(store).expanduser().absolute()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(path)
