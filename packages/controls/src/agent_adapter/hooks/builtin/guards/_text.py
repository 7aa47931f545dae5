"""Guards that read the text in a payload, whatever its shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from agent_adapter.errors import ToolError
from agent_adapter.hooks import ToolInvocation
from agent_adapter.runtime import call_off_loop

from ._guard import NO_REPLACEMENT, ContentGuard, GuardVerdict, Stage
from ._payloads import rewritten, texts_in

Span = tuple[int, int, str]


class TextGuard(ContentGuard):
    """A guard on every text in a payload, at any depth; subclass it and add `screen`.

    At "result" it also screens the message of a `ToolError`, which the model would read.
    """

    _hiding_actions = ("redact", "block")

    def screen(self, stage: Stage, texts: list[str], /) -> GuardVerdict | Awaitable[GuardVerdict]:
        """The verdict on these texts; to redact, its replacement has a text for each.

        Args:
            stage: Where the content is: "args", "result", "llm_request" or "llm_response".
            texts: Every text in the content.
        """
        raise NotImplementedError

    @staticmethod
    def verdict_on(
        texts: Sequence[str], find: Callable[[str], Iterable[Span]], placeholder: str = "[{kind}]"
    ) -> GuardVerdict:
        """For `screen`: return the verdict on some texts.

        Args:
            texts: Every text in the content.
            find: Gets a text, and gives `(start, end, kind)` for each part to hide.
            placeholder: What replaces such a part; `{kind}` stands for its kind.
        """
        kinds: Counter[str] = Counter()
        replacements = []
        for text in texts:
            pieces, done = [], 0
            for start, end, kind in sorted(find(text), key=lambda span: (span[0], -span[1])):
                if start >= done:
                    pieces += [text[done:start], placeholder.replace("{kind}", kind)]
                    kinds[kind] += 1
                done = max(done, end)
            replacements.append("".join([*pieces, text[done:]]))
        if not kinds:
            return GuardVerdict(True)
        names = tuple(sorted(kinds))
        return GuardVerdict(False, f"found {', '.join(names)}", replacements, names, kinds.total())

    async def inspect(self, stage: Stage, payload: Any, /) -> GuardVerdict:
        if not (texts := texts_in(payload)):
            return GuardVerdict(True)
        verdict: GuardVerdict = await call_off_loop(self.screen, stage, texts)
        if verdict.allowed or self.action != "redact" or verdict.replacement is NO_REPLACEMENT:
            return replace(verdict, replacement=NO_REPLACEMENT)
        changes = dict(zip(texts, verdict.replacement, strict=True))
        return replace(verdict, replacement=rewritten(payload, changes.__getitem__))

    async def on_tool_error(self, inv: ToolInvocation, error: BaseException, /) -> None:
        if isinstance(error, ToolError) and (
            verdict := await self._objection("result", str(error), inv.ctx)
        ):
            error.args = (verdict.replacement,)
