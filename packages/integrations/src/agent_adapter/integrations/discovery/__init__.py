"""Finding integrations, first party and third party alike, through entry points."""

from ._attach import attach
from ._govern import govern
from ._lookup import GROUP, available_integrations, get_integration

__all__ = [
    "GROUP",
    "attach",
    "available_integrations",
    "get_integration",
    "govern",
]
