"""A chat user's memories. They pass through the executor, so its guards and policy hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from agent_adapter import AdapterError, LLMRequest, Message, ToolContext, build_spec
from agent_adapter.authoring import require_count, to_text
from agent_adapter.chat import ChatSession
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort
from agent_adapter.ports import MemoryHit, MemoryScope

if TYPE_CHECKING:
    from agent_adapter.memory import GuardedMemory

_INSTRUCTIONS = {
    "facts": "List the lasting facts that the user gave about themselves, one on each line",
    "summary": "Sum up what is worth remembering of this conversation, in one short paragraph",
}
_NOTHING, _MAX_FACTS = "NONE", 10


class Remembering:
    def __init__(
        self,
        memory: GuardedMemory,
        user_id: str,
        model: LLMPort | None,
        save: str,
        every: int,
        k: int,
    ) -> None:
        from agent_adapter.memory import memory_tools

        if not user_id:
            raise ConfigError("a chat's memory needs to know whose it is: pass user_id=, or --user")
        if save not in ("none", *_INSTRUCTIONS):
            raise ConfigError(f"memory_save must be 'none', 'facts' or 'summary', got {save!r}")
        if save != "none" and model is None:
            raise ConfigError(f"memory_save={save!r} needs a model to write them: pass model=")
        self._memory, self._model, self._save = memory, model, save
        self._every, self._k = require_count("memory_every", every), require_count("recall_k", k)
        self._remember, self._recall, *_ = memory_tools(memory)

    async def recalled(self, query: str, session: ChatSession) -> tuple[MemoryHit, ...]:
        hits: list[MemoryHit] = []

        async def recall(ctx: ToolContext) -> list[str]:
            """Recall what bears on this turn."""
            hits.extend(await self._memory.search(query, MemoryScope(user_id=ctx.user_id), self._k))
            return [hit.record.text for hit in hits]

        vars(recall).update(vars(self._recall.func))
        spec = replace(build_spec(recall), kind="memory", effects="read", tags=self._recall.tags)
        try:
            screened = await session.executor.run_spec(spec, {}, session.context())
        except AdapterError:  # the turn shows the failed call, and goes on with no memories
            return ()
        texts = screened if isinstance(screened, list) else [screened]
        return tuple(
            MemoryHit(record=hit.record.model_copy(update={"text": to_text(text)}), score=hit.score)
            for hit, text in zip(hits, texts, strict=False)
        )

    async def save(self, turns: Sequence[tuple[str, str]], session: ChatSession) -> None:
        if self._model is None or self._save == "none" or len(turns) % self._every:
            return
        said = "\n".join(
            f"User: {asked}\nAssistant: {told}" for asked, told in turns[-self._every :]
        )
        order = f"{_INSTRUCTIONS[self._save]}. If there is nothing, answer {_NOTHING}."
        messages = (Message(role="system", content=order), Message(role="user", content=said))
        model = session.executor.model(self._model, ctx=session.context())
        text = (await model.generate(LLMRequest(messages=messages, stage="memory"))).text
        known = await self._memory.export(MemoryScope(user_id=session.user_id))
        items = (
            i.strip("-*• \n") for i in (text.splitlines() if self._save == "facts" else [text])
        )
        fresh = dict.fromkeys(items).keys() - {
            "",
            _NOTHING,
            f"{_NOTHING}.",
            *(r.text for r in known),
        }
        for item in sorted(fresh, key=text.find)[:_MAX_FACTS]:
            await session.executor.run_spec(self._remember, {"text": item}, session.context())
