"""What the big makers' models refuse, going by their names, so that it is never sent.

A name that is not known here gets all that a request asks for, and `Refusals` learns the rest.
"""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from agent_adapter import LLMRequest

_log = logging.getLogger("agent_adapter.models")
_SCALE = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_ANY = " ".join(_SCALE)
_Sampling = Literal["both", "either", "unless reasoning", "neither"]


@dataclass(frozen=True, slots=True)
class Family:
    """The rules of a group of models."""

    efforts: str = _ANY
    """The levels of `reasoning` that it takes, lowest first."""
    sampling: _Sampling = "both"
    """Which of `temperature` and `top_p` it takes."""
    reasons_by_default: bool = False
    loads_tools: bool = False
    """Its maker's API can load a tool in the middle of a conversation."""
    binds_thinking: bool = False
    """Its thinking is valid only after the very prompt that it followed."""

    def effort(self, asked: str | None) -> str | None:
        """The level that is nearest to `asked`, the higher of two; None if it takes none."""
        if asked is None or not self.efforts:
            return None
        # Whoever asks for some reasoning does not want it off.
        levels = [level for level in self.efforts.split() if asked == "none" or level != "none"]
        place = _SCALE.index(asked)
        return min(reversed(levels), key=lambda level: abs(_SCALE.index(level) - place))


_TO_HIGH, _TO_XHIGH, _TO_MAX = (
    "low medium high",
    "low medium high xhigh",
    "low medium high xhigh max",
)
_END = r"(?!\d)"
# The first match decides.
_FAMILIES = {
    r"gpt-(3\.5|4)|gpt-5-chat": Family(""),
    r"o[134](-|$)": Family(_TO_HIGH, "neither"),
    r"gpt-5\.\d-chat": Family("medium", "neither"),
    r"gpt-5-pro": Family("high", "neither"),
    r"gpt-5\.2-pro": Family("medium high xhigh", "neither"),
    r"gpt-5\.[45]-pro": Family("medium high xhigh", "neither", loads_tools=True),
    r"gpt-5(-mini|-nano|-20|$)": Family(f"minimal {_TO_HIGH}", "neither"),
    r"gpt-5\.1(-20|$)": Family(f"none {_TO_HIGH}", "unless reasoning"),
    r"gpt-5\.[23]|gpt-5\.4-nano": Family(f"none {_TO_XHIGH}", "unless reasoning"),
    r"gpt-5\.4": Family(f"none {_TO_XHIGH}", "unless reasoning", False, True),
    r"gpt-5\.5": Family(f"none {_TO_XHIGH}", "unless reasoning", True, True),
    r"gpt-5\.6|gpt-6-(sol|luna)|gpt-6\.1-terra": Family(
        f"none {_TO_MAX}", "unless reasoning", True, True
    ),
    r"gpt-6": Family(_TO_MAX, "neither", loads_tools=True),
    r"claude-3-(5-)?[a-z]": Family(""),
    r"claude-opus-4-1" + _END: Family(sampling="either"),
    r"claude-[a-z]+-4[-.]5" + _END: Family(sampling="either", loads_tools=True),
    r"claude-[a-z]+-4[-.]6" + _END: Family(f"none {_TO_HIGH} max", "either", loads_tools=True),
    r"claude-(fable|mythos|opus-5[-.][5-9](?!\d)|sonnet-5[-.][6-9](?!\d))": Family(
        _TO_MAX, "neither", loads_tools=True, binds_thinking=True
    ),
    r"claude-[a-z]+-5[-.][5-9]" + _END: Family(
        f"none {_TO_MAX}", "neither", loads_tools=True, binds_thinking=True
    ),
    r"claude-[a-z]+-(4[-.][78]|5)" + _END: Family(f"none {_TO_MAX}", "neither", loads_tools=True),
    r"gemini-(1\.|2\.0|2\.5-flash-image)": Family(""),
    r"gemini-2\.5-pro": Family(f"minimal {_TO_HIGH}"),
    r"gemini-2\.5": Family(f"none minimal {_TO_HIGH}"),
    r"gemini-3-pro": Family("low high"),
    r"gemini-3\.1-flash(-lite)?-image": Family("minimal high"),
    r"gemini-4-(hydrogen|neon)": Family(_TO_XHIGH),
    r"gemini-(3\.1-pro|3\.[78]-flash|4)": Family(_TO_HIGH),
    r"gemini-3": Family(f"minimal {_TO_HIGH}"),
}


@lru_cache(maxsize=256)
def family_of(model: str) -> Family:
    """The rules for `model`, also behind a cloud's or a gateway's prefix.

    Args:
        model: The model's name.
    """
    matches = (found for name, found in _FAMILIES.items() if re.search(f"(^|[./:])({name})", model))
    return next(matches, Family())


def sampling_for(request: LLMRequest, model: str, effort: object) -> dict[str, float]:
    """Those of the request's `temperature` and `top_p` that `model` takes.

    Args:
        request: The request.
        model: The model's name.
        effort: The reasoning that is sent: None if there is none to send, `"none"` if it is off.
    """
    given = {"temperature": request.temperature, "top_p": request.top_p}
    asked = {name: value for name, value in given.items() if value is not None}
    if not asked:
        return asked
    family = family_of(model)
    is_reasoning = family.reasons_by_default if effort is None else effort != "none"
    room = {"both": 2, "either": 1, "unless reasoning": 2, "neither": 0}[family.sampling]
    if is_reasoning and (family.sampling == "unless reasoning" or "claude-" in model):
        room = 0
    for name in list(asked)[room:]:
        del asked[name]
        _warn_once(model, name)
    return asked


@lru_cache(maxsize=256)
def _warn_once(model: str, name: str) -> None:
    _log.warning("model %r refuses %s in such a request, so it is left out", model, name)
