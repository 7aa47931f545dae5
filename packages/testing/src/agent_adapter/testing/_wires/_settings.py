"""The sampling and reasoning settings that some well-known models refuse."""

from __future__ import annotations

import re

from ._wire import Json, Refused

_EFFORTS = {
    r"gpt-4": "",
    r"o[134]\b": "low medium high",
    r"gpt-5(-mini|-nano)?$": "minimal low medium high",
    r"gpt-5\.1$": "none low medium high",
    r"gpt-5\.[2-5](-mini|-nano)?$": "none low medium high xhigh",
    r"claude-(opus|sonnet)-4-6": "low medium high max",
    r"claude-": "low medium high xhigh max",
    r"gemini-3-pro": "low high",
    r"gemini-3\.1-pro": "low medium high",
    r"gemini-3": "minimal low medium high",
}
_ALWAYS_REASONS = r"o[134]\b|gpt-5(-mini|-nano)?$"
_NO_SAMPLING = r"claude-(fable|mythos|[a-z]+-(4-[78]|5))"
_ALWAYS_THINKS = r"claude-(fable|mythos|(opus|sonnet)-5-5)"


def check_effort(model: str, field: str, effort: str | None) -> None:
    """Refuse a level of reasoning that `model` does not have."""
    known = next((known for name, known in _EFFORTS.items() if re.match(name, model)), None)
    if effort and known is not None and effort.lower() not in known.split():
        text = f"Unsupported value: {field!r} does not support {effort!r} with this model."
        raise Refused(text)


def check_openai_settings(model: str, body: Json, field: str, effort: str | None) -> None:
    """Refuse an unknown effort, and sampling while the model reasons."""
    check_effort(model, field, effort)
    is_asked = effort not in (None, "none") and model.startswith(("gpt-5", "gpt-6"))
    for name in _sampling(body) if is_asked or re.match(_ALWAYS_REASONS, model) else ():
        text = f"Unsupported parameter: {name!r} is not supported with this model."
        raise Refused(text, "unsupported_parameter")


def check_claude_settings(model: str, body: Json) -> None:
    """Refuse an unknown effort, and sampling or thinking that the model does not allow."""
    check_effort(model, "effort", (body.get("output_config") or {}).get("effort"))
    thinking, sampling = body.get("thinking") or {}, _sampling(body)
    if thinking.get("type") == "disabled" and re.match(_ALWAYS_THINKS, model):
        raise Refused('"thinking.type.disabled" is not supported for this model.')
    if thinking.get("budget_tokens", 0) >= body["max_tokens"]:
        raise Refused("`max_tokens` must be greater than `thinking.budget_tokens`.")
    if sampling and re.match(_NO_SAMPLING, model):
        raise Refused(f"`{sampling[0]}` is deprecated for this model.")
    if "temperature" in sampling and thinking.get("type") in ("enabled", "adaptive"):
        raise Refused("`temperature` may only be set to 1 when thinking is enabled.")
    if len(sampling) == 2 and re.match(r"claude-[a-z]+-4-[156]\b", model):
        raise Refused("`temperature` and `top_p` cannot both be specified for this model.")


def _sampling(body: Json) -> list[str]:
    return [name for name in ("temperature", "top_p") if body.get(name) not in (None, 1)]
