"""The steps of a tool loop: a model call, then its tool calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from agent_adapter.models._endings import can_go_on, is_finished, unfinished_error
from agent_adapter.models._output import finalise_output
from agent_adapter.models._sources import note_sources

from .handoff import HandoffModel
from .replies import EventCallback, TextCallback, streamed_reply

if TYPE_CHECKING:
    from agent_adapter._messages import LLMRequest, LLMResponse, Usage
    from agent_adapter.models import LLMPort

    from .history import History
    from .turns import Turns

LoopFinish = Literal["stop", "max_steps", "pending"]


class Steps:
    def __init__(
        self,
        model: LLMPort,
        instrumented: LLMPort,
        template: LLMRequest,
        history: History,
        on_text: TextCallback | None,
        on_event: EventCallback | None,
    ) -> None:
        self._handoffs = model if isinstance(model, HandoffModel) else None
        self._model = instrumented
        self._streams = template.stream or on_text is not None or on_event is not None
        self._template = template.copy_with(stream=self._streams)
        self._is_forced = template.tool_choice not in ("auto", "none")
        self._history = history
        self._listeners = (on_text, on_event)
        self.reply: LLMResponse | None = None
        self.usages: list[Usage] = []

    async def run(
        self, turns: Turns, max_steps: int, save: Callable[[], None] | None = None
    ) -> LoopFinish:
        """`save` is called whenever the history has grown."""
        history = self._history
        while True:
            if history.unanswered:
                await turns.run()
                if save is not None:
                    save()
                if history.unanswered:
                    return "pending"
            # A handoff's answer needs no model call, so it is neither billed nor a step.
            handed = self._handoffs is not None and self._handoffs.has_answer(history.messages)
            if not handed and len(self.usages) == max_steps:
                return "max_steps"
            model = self._handoffs if handed and self._handoffs else self._model
            if self._streams:
                reply = await streamed_reply(model, self._request(), *self._listeners)
            else:
                reply = finalise_output(request := self._request(), await model.generate(request))
            if not (is_finished(reply) or can_go_on(reply)):
                self.usages.append(reply.usage)
                raise unfinished_error(reply)
            note_sources(turns.ctx, reply)
            taken = await turns.taken_ids(reply.tool_calls)
            self.reply = history.add_reply(reply, turns.id_for, taken)
            if save is not None:
                save()
            if not handed:
                self.usages.append(reply.usage)
            if not (history.unanswered or can_go_on(reply)):
                return "stop"

    def _request(self) -> LLMRequest:
        messages, template = self._history.messages, self._template
        # Forcing a call on every step would never let the model answer.
        if self._is_forced and messages[-1].role == "tool":
            return template.copy_with(messages=tuple(messages), tool_choice="auto")
        return template.copy_with(messages=tuple(messages))
