"""What every `ApprovalStore` must do."""

from __future__ import annotations

import asyncio
from typing import Any

import pytest

from agent_adapter import ApprovalDecision, ApprovalRequest
from agent_adapter.approval import ApprovalStore, Caller, CallOutcome, request_digest
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalNotFound,
    ErrorInfo,
    ToolUsageError,
)

_YES = ApprovalDecision(approved=True, decided_by="reviewer")
_NO = ApprovalDecision(approved=False, reason="too much")
_RACERS = 20


def _request(name: str = "a", **changes: Any) -> ApprovalRequest:
    fields = {
        "approval_id": name,
        "run_id": "run",
        "call_id": f"call-{name}",
        "tool": "refund",
        "arguments": {"amount": 5},
    }
    return ApprovalRequest.model_validate(fields | changes)


async def _started(store: ApprovalStore, name: str = "a") -> None:
    await store.create(_request(name))
    await store.decide(name, _YES)
    assert await store.consume(name)


class ApprovalStoreContract:
    """Subclass it as `Test...`, with a `store` fixture that gives an empty store."""

    pytestmark = pytest.mark.asyncio

    async def test_a_request_comes_back_whole(self, store: ApprovalStore) -> None:
        arguments = {"note": "zażółć 🙂\x00", "big": 2**70, "x": 0.1, "one": 1.0, "in": [None, {}]}
        caller = Caller(owner="user:u", user_id="u", state={"a": 1})
        request = _request(
            arguments=arguments, caller=caller, hint="why", resume_data={"a": [1]}, created_at=1.5
        )
        await store.create(request)
        record = await store.get("a")
        assert record.request == request
        assert (record.status, record.decision, record.consumed) == ("pending", None, False)
        assert record.args_digest == request_digest(record.request) == request_digest(request)

    async def test_racing_creates_of_one_call_share_a_record(self, store: ApprovalStore) -> None:
        requests = [_request(str(n), call_id="same") for n in range(_RACERS)]
        records = await asyncio.gather(*map(store.create, requests))
        assert len({record.request.approval_id for record in records}) == 1
        assert len(await store.list()) == 1

    async def test_an_id_is_never_given_to_a_second_call(self, store: ApprovalStore) -> None:
        await store.create(_request())
        with pytest.raises(ToolUsageError):
            await store.create(_request(call_id="other", arguments={"amount": 500}))
        assert (await store.get("a")).request == _request()

    async def test_callers_with_the_same_ids_stay_apart(self, store: ApprovalStore) -> None:
        for name in ("a", "b"):
            await store.create(_request(name, call_id="c", caller=Caller(owner=f"user:{name}")))
        found = await store.find("run", "c", owner="user:b")
        assert found is not None
        assert found.request.approval_id == "b"
        assert await store.find("run", "c") is None
        assert [r.request.approval_id for r in await store.list(owner="user:a")] == ["a"]

    async def test_lists_are_filtered_and_oldest_first(self, store: ApprovalStore) -> None:
        for age, name in enumerate("cab"):
            run_id = "other" if name == "b" else "run"
            await store.create(_request(name, run_id=run_id, created_at=age + 1))
        await store.decide("c", _NO)
        assert [r.request.approval_id for r in await store.list()] == ["c", "a", "b"]
        assert [r.request.approval_id for r in await store.list("pending")] == ["a", "b"]
        assert [r.request.approval_id for r in await store.list(run_id="run")] == ["c", "a"]

    async def test_lists_go_by_rejoin_key_and_stop_at_their_limit(
        self, store: ApprovalStore
    ) -> None:
        for age, name in enumerate("abc"):
            await store.create(_request(name, rejoin_key="k" * (name != "a"), created_at=age + 1))
        assert [r.approval_id for r in await store.list(run_id="run", rejoin_key="k")] == ["b", "c"]
        assert [r.approval_id for r in await store.list(limit=2)] == ["a", "b"]

    async def test_an_approval_is_either_withdrawn_or_consumed(self, store: ApprovalStore) -> None:
        await _started(store, "used")
        assert not await store.withdraw("used", _NO)
        await store.create(_request())
        await store.decide("a", _YES)
        assert await store.withdraw("a", _NO)
        assert not await store.consume("a")
        assert (await store.get("a")).status == "denied"

    async def test_an_unknown_id_is_not_found(self, store: ApprovalStore) -> None:
        for operation in (
            lambda: store.get("x"),
            lambda: store.decide("x", _YES),
            lambda: store.consume("x"),
            lambda: store.finish("x", CallOutcome()),
            lambda: store.reopen("x", starts=1),
            lambda: store.annotate("x", {}),
        ):
            with pytest.raises(ApprovalNotFound):
                await operation()

    async def test_one_of_many_racing_decisions_stands(self, store: ApprovalStore) -> None:
        await store.create(_request())
        decisions = [ApprovalDecision(approved=n % 2 == 0, reason=str(n)) for n in range(_RACERS)]
        ends = await asyncio.gather(
            *(store.decide("a", d) for d in decisions), return_exceptions=True
        )
        (winner,) = [end for end in ends if not isinstance(end, ApprovalAlreadyDecided)]
        assert await store.get("a") == winner

    async def test_an_undecided_request_cannot_be_consumed(self, store: ApprovalStore) -> None:
        await store.create(_request())
        assert not await store.consume("a")
        with pytest.raises(ToolUsageError):
            await store.finish("a", CallOutcome(value="made up"))

    async def test_one_of_many_racers_consumes_a_decision(self, store: ApprovalStore) -> None:
        await store.create(_request())
        await store.decide("a", _YES)
        assert sum(await asyncio.gather(*(store.consume("a") for _ in range(_RACERS)))) == 1

    async def test_a_started_call_is_in_doubt_until_it_finishes(self, store: ApprovalStore) -> None:
        await _started(store)
        await store.create(_request("denied"))
        await store.decide("denied", _NO)
        await store.consume("denied")
        assert [r.request.approval_id for r in await store.in_doubt()] == ["a"]
        await store.finish("a", CallOutcome(value={"id": 1}))
        assert await store.in_doubt() == []

    async def test_the_first_outcome_stands(self, store: ApprovalStore) -> None:
        await _started(store)
        first = CallOutcome(error=ErrorInfo(kind="tool-error", message="no funds"))
        await store.finish("a", first)
        assert (await store.finish("a", CallOutcome(value="late"))).outcome == first
        assert not await store.reopen("a", starts=1)

    async def test_a_reopened_call_starts_exactly_once_more(self, store: ApprovalStore) -> None:
        await _started(store)
        assert await store.reopen("a", starts=1)
        assert await store.consume("a")
        assert not await store.reopen("a", starts=1)
        assert not await store.consume("a")

    async def test_a_late_outcome_cancels_a_reopening(self, store: ApprovalStore) -> None:
        await _started(store)
        await store.reopen("a", starts=1)
        await store.finish("a", CallOutcome(value="it did run"))
        assert not await store.consume("a")

    async def test_racing_notes_are_all_kept(self, store: ApprovalStore) -> None:
        await store.create(_request())
        await asyncio.gather(*(store.annotate("a", {str(n): [n]}) for n in range(_RACERS)))
        assert (await store.get("a")).notes == {str(n): [n] for n in range(_RACERS)}

    async def test_a_reader_cannot_change_what_is_stored(self, store: ApprovalStore) -> None:
        request = _request()
        created = await store.create(request)
        for arguments in (request.arguments, created.request.arguments):
            arguments["amount"] = 500
        (await store.get("a")).request.arguments["amount"] = 500
        assert (await store.get("a")).request.arguments == {"amount": 5}

    async def test_purge_takes_only_finished_records(self, store: ApprovalStore) -> None:
        for name in ("done", "in doubt", "reopened"):
            await _started(store, name)
        await store.finish("done", CallOutcome())
        await store.reopen("reopened", starts=1)
        for name in ("pending", "approved", "denied"):
            await store.create(_request(name))
        await store.decide("approved", _YES)
        await store.decide("denied", _NO)
        assert await store.purge() == 2
        kept = {record.approval_id for record in await store.list()}
        assert kept == {"in doubt", "reopened", "pending", "approved"}
        assert await store.find("run", "call-done") is None
        assert (await store.create(_request("done"))).status == "pending"

    async def test_purge_goes_by_owner_and_finishing_time(self, store: ApprovalStore) -> None:
        for name, owner, at in [("old", "u", 10), ("new", "u", 20), ("theirs", "", 10)]:
            await store.create(_request(name, caller=Caller(owner=owner)))
            await store.decide(name, ApprovalDecision(approved=False, decided_at=at))
        assert await store.purge(before=20, owner="u") == 1
        assert await store.purge(owner="") == 1
        assert [record.approval_id for record in await store.list()] == ["new"]
