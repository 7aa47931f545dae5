"""What an agent function is given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ag_ui.core import BaseEvent, RunAgentInput, StateSnapshotEvent, ToolCallResultEvent

from agent_adapter import Executor, Message, Principal, Registry, ToolCall, run_tool_loop
from agent_adapter.authoring import require_count, require_type, to_jsonable
from agent_adapter.cache import digest
from agent_adapter.exec import ToolLoopResult
from agent_adapter.models import LLMPort, StreamDone, StreamEvent
from agent_adapter.runtime import new_id

from ._client_tools import WithClientTools
from ._integration import TARGET
from ._interrupts import PendingCall
from ._messages import SERVER_CALL, history, last_turn, to_messages
from ._outbox import Outbox
from ._watching import Watcher

if TYPE_CHECKING:
    from agent_adapter.exec.checkpoints import CheckpointStore
    from agent_adapter.models import OutputSchema


class LoopOptions(TypedDict, total=False):
    """The keywords of `run_tool_loop` that a run leaves to its host."""

    max_steps: int
    output_schema: OutputSchema | None
    tool_choice: Literal["auto", "none", "required"] | str
    concurrency: int | None
    stage: str
    request_options: Mapping[str, Any] | None
    compression: Any
    checkpoints: CheckpointStore | None
    checkpoint_key: bytes | None
    around_model: Callable[[LLMPort], LLMPort] | None
    on_history: Callable[[Sequence[Message]], None] | None


class AGUIRun:
    """One request of a client. The calls made with `executor` and `ctx` show up in its stream.

    Args:
        run_input: The request. All of it, `state` too, is the client's word.
        executor: Runs the calls.
        principal: The authenticated caller; "" is nobody in particular.
        max_events: How many events may wait for a slow client before the run is ended.
        trace: Also send the executor's other events, without content, as `CUSTOM` events.
        resumed: The interrupts that the request answers.
    """

    def __init__(
        self,
        run_input: RunAgentInput,
        *,
        executor: Executor,
        principal: str | Principal = "",
        max_events: int = 10000,
        trace: bool = True,
        resumed: Sequence[PendingCall] = (),
    ) -> None:
        self.outbox = Outbox(require_count("max_events", max_events))
        self.watcher = Watcher(self.outbox, trace)
        self.turn: tuple[Message, ...] = ()
        self.client_calls: list[str] = []
        self._made: Counter[str] = Counter()
        self.input = require_type("run_input", run_input, RunAgentInput)
        self.resumed = tuple(resumed)
        self.principal = id_of(principal)
        self.executor = executor.derive(hooks=[self.watcher])
        caller = principal if isinstance(principal, Principal) else Principal(principal)
        # Never the client's own run id: with it, a client could join any earlier run of its own.
        self.ctx = self.executor.context(
            resumed[0].run_id if resumed else None,
            thread_id=run_input.thread_id,
            user_id=self.principal,
            principal=caller if principal else None,
        )
        self.ctx.sink = self.watcher
        turn = resumed[0].turn if resumed else ()
        self.watcher.shown.update(call.id for message in turn for call in message.tool_calls)
        self.messages = history(to_messages(run_input), turn)
        """The conversation, fit to give to a model or a tool loop."""

    def text(self, delta: str) -> None:
        """Send more of the assistant's message.

        Args:
            delta: The next piece.
        """
        if require_type("delta", delta, str):
            self.outbox.text(to_jsonable(delta))

    def set_state(self, state: Any) -> None:
        """Replace the state that the front end shows.

        Args:
            state: JSON data.
        """
        self.emit(StateSnapshotEvent(snapshot=to_jsonable(state)))

    def emit(self, event: BaseEvent) -> None:
        """Send any other AG-UI event."""
        self.outbox.put(require_type("event", event, BaseEvent))

    async def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a tool and return its value; any other outcome is raised.

        The call has the same id when the agent starts over after an interrupt, so it then gets
        its decision, and only a read is repeated.

        Args:
            tool: The tool's name.
            arguments: Its arguments.
        """
        self._made[what := digest([self.ctx.run_id, tool, to_jsonable(arguments)])] += 1
        call_id = f"call_{what[:24]}_{self._made[what]}"
        call = ToolCall(name=tool, arguments=dict(arguments or {}), id=call_id)
        result = await self.executor.derive(records_undeclared=True).run_call(call, self.ctx)
        if result.exception is not None:
            raise result.exception
        return result.value

    async def loop(
        self,
        model: LLMPort,
        registry: Registry | None = None,
        *,
        instructions: str = "",
        client_tools: bool = False,
        **options: Unpack[LoopOptions],
    ) -> ToolLoopResult:
        """Run the tool loop on the conversation, and stream its text.

        Args:
            model: The model.
            registry: Its tools; by default, the executor's.
            instructions: The system prompt.
            client_tools: Also offer the tools in the request, which the front end runs.
            **options: For `run_tool_loop`, such as `max_steps`.
        """
        registry = self.executor.registry if registry is None else registry
        theirs = [tool for tool in self.input.tools or () if tool.name not in registry]
        both = WithClientTools(model, theirs) if client_tools and theirs else None
        system = [Message(role="system", content=instructions)] if instructions else []
        reply_id = new_id("msg_")

        def on_text(delta: str) -> None:
            if delta:
                self.outbox.text(to_jsonable(delta), reply_id)

        def on_event(event: StreamEvent) -> None:
            nonlocal reply_id
            if isinstance(event, StreamDone):
                self.outbox.end_text()
                self.watcher.parent_message_id, reply_id = reply_id, new_id("msg_")
                for name in event.response.message.untrusted:
                    self._show_server_call(name)

        self.outbox.end_text()
        try:
            result = await run_tool_loop(
                both or model,
                Registry(registry.for_target(TARGET)),
                [*system, *self.messages],
                executor=self.executor,
                ctx=self.ctx,
                on_text=on_text,
                on_event=on_event,
                **options,
            )
            for call in both.calls if both else ():
                self.watcher.show_call(call.id, call.name, call.arguments)
                self.client_calls.append(call.id)
        finally:
            self.watcher.parent_message_id = ""
        self.note(result)
        return result

    def _show_server_call(self, name: str) -> None:
        self.watcher.show_call(call_id := new_id(SERVER_CALL), name, {})
        said = "The model's provider ran this tool."
        self.emit(
            ToolCallResultEvent(message_id=new_id("msg_"), tool_call_id=call_id, content=said)
        )

    def note(self, result: ToolLoopResult) -> None:
        """Interrupt the run for the calls that a tool loop has parked, if there are any.

        Args:
            result: Where the loop ended.
        """
        if result.pending:
            self.turn = last_turn(result.messages)


def id_of(principal: str | Principal) -> str:
    if isinstance(principal, Principal):
        return principal.id
    return require_type("principal", principal, str)
