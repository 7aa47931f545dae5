"""What a chat agent is given and gives back, in the viewer's chat page and in evals."""

from ._contract import (
    CUT_SHORT,
    Attachment,
    ChatAgent,
    ChatMessage,
    ChatReply,
    ChatSession,
    reply_pieces,
)

__all__ = [
    "CUT_SHORT",
    "Attachment",
    "ChatAgent",
    "ChatMessage",
    "ChatReply",
    "ChatSession",
    "reply_pieces",
]
