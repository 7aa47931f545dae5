import asyncio
import json
import threading
import time
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.approval import ApprovalStore, StateApprovalStore
from agent_adapter.errors import ConfigError
from agent_adapter.state import MemoryStateStore
from agent_adapter.tracing import EventLog

REFUND = aa.ToolCall(name="refund", arguments={"order": "A"})
ANN, BOB = (aa.Principal(name, claims={"groups": ["finance"]}) for name in ("ann", "bob"))


class Receiver:
    def __init__(self):
        self.got, self.is_down = [], False

    async def send(self, notice):
        if self.is_down:
            raise OSError("down")
        notice.memo["count"] = notice.memo.get("count", 0) + 1
        self.got.append((notice.kind, notice.groups, notice.memo["count"]))

    @property
    def kinds(self):
        return [kind for kind, *_ in self.got]


@pytest.fixture
def worker(shop):
    """`worker(state, **port's options)` gives an executor, whose outbox ends with the test."""
    made = []

    def make(state, approvers=None, **options):
        registry = aa.Registry()
        registry.wrap(shop.registry.get("refund").func, confirm=True, approvers=approvers)
        store = state if isinstance(state, ApprovalStore) else StateApprovalStore(state)
        made.append(port := aa.DeferredApproval(store, **options))
        return aa.Executor(registry, approval=port, sink=EventLog())

    yield make
    for port in made:
        if port.outbox:
            port.outbox.stop()


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


async def flush(*executors):
    await asyncio.gather(*(executor.approval.outbox.flush() for executor in executors))


async def test_each_notice_arrives_once_and_in_order_whichever_worker_decides(link, worker):
    receiver, rule = Receiver(), {"groups": "finance", "count": 2}
    senders = [worker(link(), rule, notify=receiver) for _ in range(2)]
    reviewer = worker(link(), rule)
    waiting = (await senders[0].run_call(REFUND)).approval_id
    for who in (ANN, BOB):
        await flush(*senders)
        await reviewer.decide(waiting, True, decided_by=who)
    await flush(*senders)
    await reviewer.withdraw(waiting)
    await flush(*senders)
    kinds = ["requested", "voted", "approved", "denied"]
    assert receiver.got == [(kind, ("finance",), n) for n, kind in enumerate(kinds, 1)]


async def test_a_dead_receiver_loses_no_notice_and_holds_up_no_other(worker, later):
    dead, sound, state = Receiver(), Receiver(), MemoryStateStore()
    dead.is_down = True
    first = worker(state, notify=[dead, sound])
    await first.decide((await first.run_call(REFUND)).approval_id, False)
    await flush(first)
    first.approval.outbox.stop()
    assert (dead.kinds, sound.kinds) == ([], ["requested", "denied"])
    dead.is_down = False
    later(400)
    await flush(worker(state, notify=[dead, sound]))
    assert dead.kinds == sound.kinds == ["requested", "denied"]


async def test_a_hung_receiver_does_not_hold_the_call(worker, eventually):
    may_answer, got = threading.Event(), []
    hung = SimpleNamespace(send=lambda notice: got.append(may_answer.wait(10)))
    executor = worker(MemoryStateStore(), notify=[hung, lambda _: got.append(may_answer.wait(10))])
    assert (await executor.run_call(REFUND)).status == "pending" and got == []
    may_answer.set()
    await eventually(lambda: got == [True, True])


async def test_time_brings_a_reminder_an_escalation_and_an_expiry(worker, later):
    receiver = Receiver()
    rule = {"groups": "finance", "escalate_to": "cfo", "escalate_after_s": 900}
    options = {"notify": receiver, "remind_every_s": 600, "expires_after_s": 1500}
    executor = worker(MemoryStateStore(), rule, **options)
    waiting = (await executor.run_call(REFUND)).approval_id
    for seconds in (0, 500, 601, 901, 1000, 1201, 1501, 9000):
        later(seconds)
        await flush(executor)
    assert receiver.kinds == ["requested", "reminder", "escalated", "reminder", "expired"]
    assert receiver.got[2][1] == ("cfo",)
    events = [(e.type, e.data["approval_id"]) for e in executor.sink.sinks[0].events[-2:]]
    assert events == [("approval.escalated", waiting), ("approval.expired", waiting)]


async def test_an_expiry_is_one_event_however_it_is_found(worker, later):
    executor = worker(MemoryStateStore(), expires_after_s=60)
    await executor.run_call(REFUND, executor.context("r"))
    later(61)
    await asyncio.gather(
        executor.pending(), executor.pending(), executor.run_call(REFUND, executor.context("r"))
    )
    assert len(executor.sink.sinks[0].of_type("approval.expired")) == 1


async def test_a_function_hears_of_each_request_at_once_and_again_if_it_failed(worker, eventually):
    told, loop = [], asyncio.get_running_loop()

    async def notify(request):
        told.append((request.arguments["order"], asyncio.get_running_loop() is loop))
        if len(told) == 2:
            raise OSError("down")

    executor = worker(MemoryStateStore(), notify=notify)
    await executor.resume((await executor.run_call(REFUND)).approval_id, True)
    assert told == [("A", True)]
    await executor.run_call(aa.ToolCall(name="refund", arguments={"order": "B"}))
    await eventually(lambda: len(told) == 3)
    await flush(executor)
    assert [order for order, _ in told] == ["A", "B", "B"]


async def test_a_store_of_the_hosts_own_gets_its_notices_too(worker, later):
    inner, receiver = aa.MemoryApprovalStore(), Receiver()
    methods = [name for name in vars(ApprovalStore) if not name.startswith("_")]
    executor = worker(SimpleNamespace(**{n: getattr(inner, n) for n in methods}), notify=receiver)
    waiting = (await executor.run_call(REFUND)).approval_id
    await flush(executor)
    await executor.decide(waiting, True)
    later(6)
    await flush(executor)
    assert receiver.kinds == ["requested", "approved"]


@pytest.mark.parametrize("kind", ["Notifier()", "function", "coroutine"])
def test_a_script_that_parks_a_call_and_exits_has_sent_its_notice(python, kind):
    script = python(
        f"""
        import asyncio, json, time
        import agent_adapter as aa

        def function(request):
            time.sleep(0.4)
            print(json.dumps(request.tool))

        async def coroutine(request):
            await asyncio.sleep(0.4)
            print(json.dumps(request.tool))

        class Notifier:
            def send(self, notice):
                function(notice.request)

        aa.wrap(lambda: None, name="refund", description="Refund.", confirm=True)
        executor = aa.Executor(approval=aa.DeferredApproval.sqlite("a.db", notify={kind}))
        asyncio.run(executor.run_call(aa.ToolCall(name="refund")))
        """
    )
    assert [json.loads(line) for line in script.stdout] == ["refund"] and script.wait() == 0


@pytest.mark.parametrize(
    "options",
    [{"notify": "https://x"}, {"notify": Receiver}, {"notify": print, "remind_every_s": 5}],
)
def test_wrong_settings_are_named(options):
    with pytest.raises(ConfigError, match="notify"):
        aa.DeferredApproval(aa.MemoryApprovalStore(), **options)
