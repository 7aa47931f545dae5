"""Three workers on one store, and the seeded things that happen to them."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress

from reference import (
    BUDGET_USD,
    MAX_CALLS,
    PRICE_USD,
    SECRET,
    Reference,
    Violation,
    receipt,
    require,
)

import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.tracing import EventLog

PRICES = aa.Prices.load({"tools": {"mail": {"per_call": PRICE_USD}}})
TOOLS = ["refund"] * 4 + ["mail"] * 3 + ["coupon"] * 2 + ["read_mail", "look", "crash"]


class Link:
    """A worker's connection to the store, which can fail before or after any operation."""

    def __init__(self, store):
        self.store, self.left, self.is_down, self.has_failed = store, None, False, False

    async def get(self, keys):
        return await self._across(lambda: self.store.get(keys))

    async def commit(self, writes):
        return await self._across(lambda: self.store.commit(writes))

    async def find(self, kind, **filters):
        return await self._across(lambda: self.store.find(kind, **filters))

    async def now(self):
        return await self._across(self.store.now)

    async def _across(self, operation):
        self._step()
        await asyncio.sleep(0)  # so that racers interleave on the memory store too
        answer = await operation()
        self._step()
        return answer

    def _step(self):
        if self.left is not None:
            self.is_down, self.left = self.left <= 0, self.left - 1
        if self.is_down:
            self.has_failed = True
            raise OSError(f"lost the connection to admin:{SECRET}@store")


class Worker:
    def __init__(self, world, store):
        self.link, self.release, self.is_doomed = Link(store), world.release, False
        self.world, self.events = world, EventLog()
        self.executor = aa.Executor(
            self._registry(),
            state=self.link,
            limits=aa.RunLimits(max_calls=MAX_CALLS),
            hooks=[aa.BudgetHook(BUDGET_USD, scope="user", prices=PRICES, clock=lambda: world.now)],
            sink=self.events,
            max_tracked_runs=2,
        )

    @property
    def is_dead(self):
        return self.is_doomed and self.link.is_down

    def _registry(self):
        """Each release changes a default, and every third takes `confirm` off the refund."""
        registry, is_gated = aa.Registry(), self.release % 3 != 2
        options = {
            "refund": {"confirm": is_gated, "effects": "write"},
            "mail": {"effects": "write"},
            "coupon": {"effects": "write", "once_per_run": True},
            "read_mail": {"effects": "read", "tags": ["untrusted"]},
            "look": {"effects": "read"},
            "crash": {"effects": "read"},
        }
        for name, given in options.items():
            registry.wrap(self._function(name, is_gated), name=name, description=name, **given)
        return registry

    def _function(self, name, is_gated):
        async def act(
            ref: str, amount: int, token: str, ctx: aa.ToolContext, label: str = f"r{self.release}"
        ) -> str:
            world = self.world
            if not self.is_dead:
                was_untrusted = (ctx.user_id, ctx.run_id) in world.untrusted_before
                try:
                    gated = is_gated and name == "refund"
                    world.model.effect(ref, ctx.user_id, amount, gated, was_untrusted)
                except Violation as violation:
                    world.violations.append(violation)
            if name == "crash":
                raise ValueError(token)
            return receipt(world.model.calls[ref])

        return act


class World:
    def __init__(self, seed, stores):
        self.random, self.tag = random.Random(seed), str(seed)
        self.model, self.release, self.season = Reference(), 0, 0
        self.violations, self.untrusted_before, self.seen = [], set(), Counter()
        self.stores, self.now = stores, time.time()
        self.workers = [Worker(self, store) for store in self.stores]

    async def play(self, steps):
        moves = {
            self.call: 10,
            self.come_back: 8,
            self.race: 5,
            self.batch: 2,
            self.converse: 2,
            self.decide: 9,
            self.resume: 4,
            self.withdraw: 1,
            self.settle: 3,
            self.kill: 4,
            self.outage: 4,
            self.evict: 1,
            self.deploy: 2,
        }
        for step in range(steps):
            self.now += 1000  # long enough for the budget hold of a dead worker to lapse
            self.season = step // 50  # new callers, since the old ones use their limits up
            runs = self.model.runs
            self.untrusted_before = {key for key, run in runs.items() if run.is_untrusted}
            (move,) = self.random.choices(list(moves), list(moves.values()))
            await move()
            if self.violations:
                raise self.violations[0]
            for worker in self.workers:
                leaks = [event.type for event in worker.events if SECRET in repr(event.data)]
                require(not leaks, 4, f"the events {leaks} hold the secret")
                worker.events.clear()
        return self.seen

    def new_call(self, like=None):
        """Callers share their run ids and call ids, as local models' do."""
        pick = self.random.choice
        user = like.user if like else f"{pick(['ann', 'bob'])}-{self.tag}-{self.season}"
        run = like.run if like else pick(["run-1", "run-2"])
        id, amount = f"call_{self.random.randrange(8)}", self.random.randrange(1, 100)
        return self.model.call(user, run, id, pick(TOOLS), amount)

    def known_call(self, test=lambda call: True):
        recent = [call for call in self.model.calls.values() if test(call)][-12:]
        return self.random.choice(recent) if recent else None

    def as_made(self, call):
        self.model.attempts[call.ref] = self.model.attempts.get(call.ref, 0) + 1
        arguments = {"ref": call.ref, "amount": call.amount, "token": SECRET}
        return aa.ToolCall(name=call.tool, arguments=arguments, id=call.id)

    async def make(self, call, worker, is_alone=True):
        had_ended, ctx = bool(call.effects), worker.executor.context(call.run, user_id=call.user)
        result = await worker.executor.run_call(self.as_made(call), ctx)
        self.note(call, result, worker, had_ended, is_alone)

    def note(self, call, result, worker, had_ended, is_alone=True):
        call.is_disturbed |= worker.link.has_failed
        if worker.is_dead:
            return
        self.seen[result.error.kind if result.error else "replayed" * result.replayed or "ok"] += 1
        if result.status == "pending":
            require(call.approval_id in ("", result.approval_id), 2, f"{call.ref} asked twice")
            call.approval_id = result.approval_id
        was_disturbed, call.is_disturbed = call.is_disturbed, call.is_disturbed or not is_alone
        self.model.result(call, result, had_ended, not worker.link.has_failed)
        call.is_disturbed = was_disturbed

    async def call(self):
        await self.make(self.new_call(), self.random.choice(self.workers))

    async def come_back(self):
        if call := self.known_call():
            await self.make(call, self.random.choice(self.workers))

    async def race(self):
        call = self.known_call(lambda call: call.approved and not call.effects) or self.new_call()
        calls = self.random.choice([[call] * 3, [call, *(self.new_call(call) for _ in "ab")]])
        pairs = zip(calls, self.workers, strict=True)
        await asyncio.gather(*(self.make(call, worker, False) for call, worker in pairs))

    async def batch(self):
        worker, first = self.random.choice(self.workers), self.new_call()
        calls = list(
            {c.ref: c for c in (first, self.new_call(first), self.new_call(first))}.values()
        )
        had_ended, ctx = (
            [bool(c.effects) for c in calls],
            aa.ToolContext(first.run, user_id=first.user),
        )
        results = await worker.executor.run_many(map(self.as_made, calls), ctx)
        require([r.call_id for r in results] == [c.id for c in calls], 5, "a batch lost a result")
        for call, result, ended in zip(calls, results, had_ended, strict=True):
            self.note(call, result, worker, ended)

    async def converse(self):
        """Two conversations in one run, whose model gives its call the same id in each."""
        user, effects = f"eve-{self.tag}-{self.random.random()}", []
        call = self.model.call(user, "chat", "call_0", "mail", 1)
        for conversation in (1, 2):
            call.may_run, executor = conversation, self.random.choice(self.workers).executor
            model = ScriptedModel(
                [Call("mail", self.as_made(call).arguments, id="call_0"), "Sent."]
            )
            ask, ctx = (
                [aa.Message(role="user", content="Mail")],
                executor.context("chat", user_id=user),
            )
            await aa.run_tool_loop(model, executor.registry, ask, executor=executor, ctx=ctx)
            *_, asked, answered = model.requests[-1].messages
            require(asked.tool_calls[0].id == answered.tool_call_id, 5, "a call has no result")
            effects.append(len(call.effects))
        require(effects == [1, 2], 3, f"two conversations had {effects} effects")
        del self.model.calls[call.ref]

    async def decide(self):
        executor = self.random.choice(self.workers).executor
        ours = [
            r for r in await executor.pending() if r.request.arguments["ref"] in self.model.calls
        ]
        if not ours:
            return
        request = self.random.choice(ours).request
        call, shown = self.model.calls[request.arguments["ref"]], request.shown_arguments
        require(SECRET not in repr(shown), 4, "a reviewer is shown the secret")
        require(call.approved is None, 2, f"{call.ref} asks again after its decision")
        call.approval_id, call.approved = request.approval_id, self.random.random() < 0.75
        if call.approved and self.random.random() < 0.4:
            call.edit = self.random.randrange(1000, 2000)
        edited = call.edit and shown | {"amount": call.edit}
        await executor.decide(
            call.approval_id, aa.Decision(approved=call.approved, edited_args=edited)
        )

    async def resume(self, workers=None):
        async def once(worker):
            had_ended = bool(call.effects)
            with suppress(aa.AdapterError):
                result = await worker.executor.resume(call.approval_id, replay=True)
                self.note(call, result, worker, had_ended, is_alone=False)
            call.is_disturbed |= worker.link.has_failed

        if call := self.known_call(lambda call: call.approved is not None):
            await asyncio.gather(*map(once, workers or self.workers))

    async def withdraw(self):
        call = self.known_call(lambda call: call.approved)
        if call and await self.random.choice(self.workers).executor.withdraw(call.approval_id):
            require(len(call.effects) < call.may_run, 2, f"{call.ref} ran, yet was withdrawn")
            call.approved = False

    async def settle(self):
        """A person looks in the system that the call changes, and says what they found."""
        executor = self.random.choice(self.workers).executor
        for record in await executor.in_doubt():
            if (call := self.model.calls.get(record.request.arguments["ref"])) is None:
                continue
            require(call.is_disturbed, 3, f"{call.ref} is in doubt, and nothing went wrong")
            self.seen["settled"] += 1
            if call.effects and self.random.random() < 0.7:
                await executor.settle(record.approval_id, value=receipt(call))
            else:
                call.may_run = len(call.effects) + 1
                await executor.settle(record.approval_id, rerun=True)

    async def kill(self):
        """A worker dies somewhere in a call, and another takes its place."""
        number = await self.disturb(is_doomed=True)
        self.workers[number] = Worker(self, self.stores[number])

    async def outage(self):
        link = self.workers[await self.disturb(is_doomed=False)].link
        link.left, link.is_down, link.has_failed = None, False, False

    async def disturb(self, is_doomed):
        worker = self.workers[number := self.random.randrange(3)]
        worker.link.left, worker.is_doomed = self.random.randrange(14), is_doomed
        if self.random.random() < 0.25:
            await self.resume([worker])
        else:
            is_due = self.random.random() < 0.5
            due = self.known_call(lambda call: is_due and call.approved and not call.effects)
            await self.make(due or self.new_call(), worker)
        return number

    async def evict(self):
        for worker in self.workers:
            for number in range(3):
                worker.executor.context(f"passing-{number}")

    async def deploy(self):
        """One worker moves to the next release, so that several are live at once."""
        self.release += 1
        number = self.random.randrange(3)
        self.workers[number] = Worker(self, self.stores[number])
