"""The one option that names where state is kept."""

from __future__ import annotations

import click

import agent_adapter as aa

state_option = click.option(
    "--state",
    envvar="AA_STATE",
    show_envvar=True,
    metavar="FILE|URL",
    help="Where calls wait and runs are counted: a SQLite file, or a URL such as redis://host.",
)


def on_state(executor: aa.Executor, state: str | None, approvals: str | None) -> aa.Executor:
    """`executor` with its state in `state`, and its calls parked in `approvals`, or else there.

    Args:
        executor: The executor that the user named.
        state: A store's file or URL, if one was given.
        approvals: An approval store's file or URL, if one was given.
    """
    from agent_adapter.approval import StateApprovalStore
    from agent_adapter.state import open_state

    shared = open_state(state) if state else None
    if approvals:
        store = aa.open_store(approvals, "approvals")
        if shared is None and isinstance(store, StateApprovalStore):
            shared = store.state
        return executor.derive(state=shared, approval=aa.DeferredApproval(store))
    return executor.derive(state=shared)
