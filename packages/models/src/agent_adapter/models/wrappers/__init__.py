"""Models around a function, or around other models."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._callable import CallableModel
    from ._cascade import CascadeModel
    from ._fallback import DEFAULT_FALL_ON, FallbackModel
    from ._retrying import RetryingModel
    from ._text_tools import TextToolModel
    from ._throttled import ThrottledModel
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._callable": ["CallableModel"],
            "._cascade": ["CascadeModel"],
            "._fallback": ["DEFAULT_FALL_ON", "FallbackModel"],
            "._retrying": ["RetryingModel"],
            "._text_tools": ["TextToolModel"],
            "._throttled": ["ThrottledModel"],
        },
    )

__all__ = [
    "DEFAULT_FALL_ON",
    "CallableModel",
    "CascadeModel",
    "FallbackModel",
    "RetryingModel",
    "TextToolModel",
    "ThrottledModel",
]
