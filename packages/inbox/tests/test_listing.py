import json
import time

import pytest

import agent_adapter as aa
from agent_adapter.approval import ApprovalRequest, ApprovalStore, Caller, StateApprovalStore
from agent_adapter.inbox import APPROVER_SCOPE, DecisionBody, Inbox
from agent_adapter.state import MemoryStateStore

RITA = aa.Principal("rita", frozenset({APPROVER_SCOPE}))
WAITING, DECIDED = 10_000, 2_000


class Counted(MemoryStateStore):
    operations = size = 0

    def _count(self, records):
        self.operations += 1
        self.size += sum(len(json.dumps(record.body)) for record in records if record)

    async def get(self, keys):
        self._count(records := await super().get(keys))
        return records

    async def find(self, kind, **filters):
        self._count((page := await super().find(kind, **filters)).records)
        return page


def request(number, created_at, **more):
    return ApprovalRequest(
        approval_id=f"apr_{number}",
        run_id=f"run_{number}",
        call_id="call",
        tool="pay",
        arguments={"to": f"payee-{number}.", "password": "hunter2"},
        created_at=created_at,
        **more,
    )


def inbox_on(store, **options):
    return Inbox(aa.Executor(aa.Registry(), approval=aa.DeferredApproval(store)), **options)


async def every_page(inbox, who=RITA, **query):
    numbers, after = [], {}
    while True:
        page = await inbox.listing(who, query | after)
        numbers += [int(view["approval_id"][4:]) for view in page["approvals"]]
        if not page["more"]:
            return numbers
        after = {"after": page["next"]}


async def test_ten_thousand_waiting_calls_cost_a_page_at_a_time():
    store, began = StateApprovalStore(state := Counted()), time.time() - 30 * 86400
    for number in range(WAITING + DECIDED):
        await store.create(request(number, began + number))
        if number % 6 == 5:
            await store.decide(f"apr_{number}", aa.Decision(approved=number % 4 == 1))
    inbox, page = inbox_on(store), {"brief": "true", "limit": "25"}
    one = len(json.dumps((await state.find("approval", limit=1)).records[0].body))

    async def within(operations, records, work):
        state.operations = state.size = 0
        reply = await work
        assert state.operations <= operations and state.size <= records * one
        assert len(json.dumps(reply)) < 15_000
        return reply

    first = await within(1, 70, inbox.listing(RITA, page))
    await within(1, 70, inbox.listing(RITA, page | {"after": first["next"]}))
    newest = await within(50, 400, inbox.listing(RITA, page | {"order": "newest"}))
    assert newest["approvals"][0]["approval_id"] == "apr_11998"
    await within(130, 700, inbox.listing(RITA, page | {"status": "decided", "order": "newest"}))
    await within(4, 2, inbox.listing(RITA, page | {"status": "in_doubt"}))
    await within(1, 2, inbox.read(RITA, "apr_7000"))
    await within(160, 1500, inbox.context(RITA, "apr_7000"))
    await within(8, 10, inbox.decide(RITA, "apr_7000", DecisionBody(approved=True)))
    assert (await within(33, 2200, inbox.listing(RITA, page | {"q": "hunter2"})))["more"]
    assert await every_page(inbox, q="payee-11998.") == [11998]


class Foreign:
    """An `ApprovalStore` that is not on a state store."""

    def __init__(self, inner):
        for name in (name for name in dir(ApprovalStore) if not name.startswith("_")):
            setattr(self, name, getattr(inner, name))


@pytest.mark.parametrize("kind", ["memory", "sqlite", "foreign"])
async def test_pages_miss_nothing_in_either_order_however_the_calls_are_bunched(kind, tmp_path):
    store = StateApprovalStore(tmp_path / "s.db" if kind == "sqlite" else MemoryStateStore())
    now, numbers = time.time(), range(200)
    for number in numbers:  # a year ago, many in one instant, and just now
        at = now - (3e7 if number < 10 else 60 if number < 150 else 0) + number / 1e5
        await store.create(request(number, at, caller=Caller(principal_id=f"p{number % 2}")))
    for number in numbers[::10]:
        await store.decide(f"apr_{number}", aa.Decision(approved=number % 20 == 0))
    await store.consume("apr_20")
    inbox = inbox_on(Foreign(store) if kind == "foreign" else store)
    waiting = [number for number in numbers if number % 10]
    assert await every_page(inbox, limit="37") == waiting
    assert await every_page(inbox, limit="37", order="newest") == waiting[::-1]
    assert await every_page(inbox, limit="7", status="decided") == [*numbers[::10]]
    assert await every_page(inbox, caller="p1", q="PAYEE-19 pay") == [19, *range(191, 200, 2)]
    assert await every_page(inbox, q="hunter2") == []


async def test_overdue_calls_move_to_the_history():
    store = aa.MemoryApprovalStore()
    await store.create(request(0, 1.0, expires_at=2.0))
    await store.create(request(1, 3.0))
    assert await every_page(inbox := inbox_on(store)) == [1]
    assert await every_page(inbox, status="decided", state="expired") == [0]
