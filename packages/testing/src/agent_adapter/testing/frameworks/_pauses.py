"""The tests of a gate that pauses a run and saves it."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import pytest

from agent_adapter import (
    ApprovalPending,
    ApprovalRequest,
    CallbackApproval,
    DeferredApproval,
    Executor,
    Registry,
    ToolContext,
)
from agent_adapter.approval import ApprovalPort, StateApprovalStore
from agent_adapter.errors import IntegrationError, Unavailable
from agent_adapter.exec import PolicyBase
from agent_adapter.hooks import ToolInvocation
from agent_adapter.runtime import use_context
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, ScriptedServer

from ._scene import Scene


class _Desk:
    def __init__(self, server: ScriptedServer) -> None:
        self.server = server
        self.asked: list[ApprovalRequest] = []
        self.ran: list[ToolContext] = []
        self.reviewer = CallbackApproval(self._approve)

    def _approve(self, request: ApprovalRequest) -> bool:
        self.asked.append(request)
        return True

    def scene(
        self, gate: ApprovalPort, *, confirm: bool = True, fee: int = 1, state: Any = None
    ) -> Scene:
        """With a new registry and executor, as after a restart or a deploy."""

        def refund(order: str, ctx: ToolContext, fee: int = fee) -> str:
            """Refund an order."""
            self.ran.append(ctx)
            return f"refunded less {fee}"

        registry = Registry()
        registry.wrap(refund, confirm=confirm)
        executor = Executor(registry, state=state)
        return Scene(registry=registry, executor=executor, url=self.server.url, gate=gate)

    @property
    def told(self) -> str:
        return self.server.requests[-1].tool_results[-1].content

    def assert_ran_once_as(self, user_id: str) -> None:
        (request,), (ctx,) = self.asked, self.ran
        assert (request.caller.user_id, ctx.user_id) == (user_id, user_id)
        assert (request.run_id, request.call_id) == (ctx.run_id, ctx.call_id)
        assert "refunded" in self.told


class _TwoApprovers(PolicyBase):
    def check(self, inv: ToolInvocation, /) -> None:
        inv.require_approval("it takes two", approvers={"users": ["al", "cy"], "count": 2})


class _Flaky(MemoryStateStore):
    is_down = False

    async def commit(self, writes: Any) -> bool:
        if self.is_down:
            raise ConnectionError
        return await super().commit(writes)


class PauseContract:
    """Checks that a paused call is asked about, and run, once and as its own caller.

    Subclass it as `Test...`, and define the four methods.
    """

    has_users: ClassVar[bool] = False
    """The framework has user ids of its own."""
    sees_pauses: ClassVar[bool] = True
    """False if it pauses without a word to the tool, so that resolving needs the run's context."""

    own_tool: Callable[[Any], Any] | None = None
    """Makes the framework's own tool of a function; `build` then uses `scene.tools` and `agent`."""

    def build(self, scene: Scene, ctx: ToolContext | None, user_id: str) -> Any:
        """An agent with the scene's tools, exported with `ctx=`, for the framework's `user_id`.

        Args:
            scene: The conversation to hold.
            ctx: The context to export the tools with, if any.
            user_id: The framework's own user.
        """
        raise NotImplementedError

    async def pause(self, agent: Any, scene: Scene) -> str:
        """Run the agent until it pauses, and serialise its state.

        Args:
            agent: What `build` gave.
            scene: The conversation to hold.
        """
        raise NotImplementedError

    async def resolve(self, agent: Any, scene: Scene, saved: str) -> Any:
        """Restore `saved` and answer it from `scene.gate`; the result goes to `resume`.

        Args:
            agent: What `build` gave.
            scene: The conversation to hold.
            saved: What `pause` gave.
        """
        raise NotImplementedError

    async def resume(self, agent: Any, resolved: Any) -> None:
        """Run the agent on to its answer.

        Args:
            agent: What `build` gave.
            resolved: What `resolve` gave.
        """
        raise NotImplementedError

    @pytest.fixture
    def desk(self) -> Iterator[_Desk]:
        refund = Call("refund", {"order": "A"}, "call_0")
        with ScriptedServer(lambda request: "Done." if request.tool_results else refund) as server:
            yield _Desk(server)
        assert [request.refusal for request in server.requests if request.refusal] == []

    @pytest.mark.parametrize("has_context", [False, True])
    def test_a_saved_pause_resumes_once_under_a_new_executor(
        self, has_context: bool, desk: _Desk, tmp_path: Path
    ) -> None:
        host = ToolContext("run-1", user_id="bob") if has_context else None

        def restart() -> tuple[Any, Scene]:
            scene = desk.scene(DeferredApproval.sqlite(tmp_path / "approvals.db"))
            return self.build(scene, None, "ann"), scene

        async def play() -> None:
            agent, scene = restart()
            saved = await self.pause(agent, scene)
            with pytest.raises(ApprovalPending) as pending:
                await self.resolve(agent, scene, saved)
            desk.asked += pending.value.requests
            assert desk.ran == []
            reviewer = Executor(scene.registry, approval=scene.gate)
            await reviewer.decide(desk.asked[0].approval_id, True)
            for _ in range(2):
                agent, scene = restart()
                await self.resume(agent, await self.resolve(agent, scene, saved))

        with nullcontext() if host is None else use_context(host):
            asyncio.run(play())
        desk.assert_ran_once_as("bob" if host else "ann" if self.has_users else "")

    @pytest.mark.parametrize("governs", ["tools", "agent"])
    def test_a_policys_pause_of_a_governed_tool_waits_for_its_approvers(
        self, governs: Literal["tools", "agent"], desk: _Desk, tmp_path: Path
    ) -> None:
        if self.own_tool is None:
            pytest.skip("the integration governs no tools")
        ran, own_tool = [], self.own_tool

        def refund(order: str) -> str:
            """Refund an order."""
            ran.append(order)
            return "refunded"

        def restart() -> Scene:
            gc.collect()
            executor = Executor(
                Registry(), policy=_TwoApprovers(), state=str(tmp_path / "state.db")
            )
            scene = replace(desk.scene(desk.reviewer), registry=Registry(), gate=executor.approval)
            return replace(scene, executor=executor, governs=governs, own_tools=[own_tool(refund)])

        async def play() -> None:
            saved = await self.pause(self.build(scene := restart(), None, "ann"), scene)
            for approver in ("al", "cy"):
                with pytest.raises(ApprovalPending) as pending:
                    await self._go_on(scene := restart(), saved)
                await scene.executor.decide(pending.value.approval_id, True, decided_by=approver)
            for _ in range(2):
                await self._go_on(restart(), saved)
                assert "refunded" in desk.told

        with use_context(ToolContext("run-1", user_id="bob")):
            asyncio.run(play())
        assert ran == ["A"]

    def test_a_pause_resolved_outside_its_context_keeps_its_caller(self, desk: _Desk) -> None:
        scene, host = desk.scene(desk.reviewer), ToolContext("run-1", user_id="bob")

        async def play() -> None:
            agent = self.build(scene, None, "ann")
            with use_context(host):
                saved = await self.pause(agent, scene)
            if not self.sees_pauses:
                with pytest.raises(IntegrationError, match="use_context"):
                    await self.resolve(agent, scene, saved)
            with nullcontext() if self.sees_pauses else use_context(host):
                resolved = await self.resolve(agent, scene, saved)
            with use_context(host):
                await self.resume(agent, resolved)

        asyncio.run(play())
        desk.assert_ran_once_as("bob")

    def test_a_pause_is_resolved_with_its_own_export(self, desk: _Desk) -> None:
        scene = desk.scene(desk.reviewer)

        async def play() -> None:
            callers = [ToolContext(f"run-{user}", user_id=user) for user in ("al", "bob", "cy")]
            agents = [self.build(scene, caller, "ann") for caller in callers]
            saved = await self.pause(agents[1], scene)
            await self.resume(agents[1], await self.resolve(agents[1], scene, saved))

        asyncio.run(play())
        desk.assert_ran_once_as("bob")

    async def _parked(self, agent: Any, scene: Scene) -> tuple[str, str]:
        """The saved state of a new conversation, and the id of its request."""
        saved = await self.pause(agent, scene)
        with pytest.raises(ApprovalPending) as pending:
            await self.resolve(agent, scene, saved)
        return saved, pending.value.approval_id

    async def _go_on(self, scene: Scene, saved: str) -> None:
        agent = self.build(scene, None, "ann")
        await self.resume(agent, await self.resolve(agent, scene, saved))

    @pytest.mark.parametrize("has_context", [False, True])
    def test_pauses_with_one_call_id_each_get_their_own_decision(
        self, has_context: bool, desk: _Desk
    ) -> None:
        port = DeferredApproval(StateApprovalStore(MemoryStateStore()))
        scene, answers = desk.scene(port), (True, False, True)

        async def play() -> None:
            parked = [await self._parked(self.build(scene, None, "ann"), scene) for _ in answers]
            for (_, approval_id), answer in zip(parked, answers, strict=True):
                await Executor(approval=port).decide(approval_id, answer)
            for (saved, _), answer in [*zip(parked, answers, strict=True)] * 2:
                await self._go_on(scene, saved)
                assert ("refunded" in desk.told) == answer

        with use_context(ToolContext("run-1")) if has_context else nullcontext():
            asyncio.run(play())
        assert len(desk.ran) == len({ctx.idempotency_key for ctx in desk.ran}) == 2

    @pytest.mark.parametrize("is_approved", [False, True])
    @pytest.mark.parametrize("change", [{"confirm": False}, {"fee": 9}], ids=["rule", "default"])
    def test_a_deploy_changes_no_decision(
        self, change: dict[str, Any], is_approved: bool, desk: _Desk
    ) -> None:
        port = DeferredApproval(StateApprovalStore(MemoryStateStore()))
        before, after = desk.scene(port), desk.scene(port, **change)

        async def play() -> None:
            saved, approval_id = await self._parked(self.build(before, None, "ann"), before)
            gc.collect()  # the earlier release's tools are gone
            with pytest.raises(ApprovalPending) as pending:
                await self._go_on(after, saved)
            assert pending.value.approval_id == approval_id
            await Executor(approval=port).decide(approval_id, is_approved)
            for _ in range(2):
                await self._go_on(after, saved)
                assert ("refunded less 1" in desk.told) == is_approved

        asyncio.run(play())
        assert len(desk.ran) == is_approved

    def test_an_outage_is_no_denial_and_uses_no_decision(self, desk: _Desk) -> None:
        port = DeferredApproval(StateApprovalStore(state := _Flaky()))
        scene = desk.scene(port, state=state)

        async def play() -> None:
            saved = await self.pause(agent := self.build(scene, None, "ann"), scene)
            state.is_down = True
            with pytest.raises(Unavailable):
                await self.resolve(agent, scene, saved)
            state.is_down = False
            with pytest.raises(ApprovalPending) as pending:
                await self.resolve(agent, scene, saved)
            await Executor(approval=port).decide(pending.value.approval_id, True)
            resolved = await self.resolve(agent, scene, saved)
            state.is_down = True
            await self.resume(agent, resolved)
            assert desk.ran == [] and "unavailable" in desk.told
            state.is_down = False
            await self._go_on(scene, saved)

        asyncio.run(play())
        assert len(desk.ran) == 1 and "refunded" in desk.told
