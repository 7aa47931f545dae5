"""A local page for runs, approvals, chats and evals."""

from agent_adapter.chat import Attachment, ChatAgent, ChatMessage, ChatSession
from agent_adapter.runs import DEFAULT_FOLDER, Recorder, RunFolder, record

from ._chat import ChatHost
from ._desk import ApprovalDesk
from ._evals import EvalFolder
from ._layout import layout
from ._otlp import import_otlp
from ._page import export
from ._serve import serve
from ._server import LOOPBACK, ViewerServer, check_host, make_server
from ._spans import assign_lanes, build_spans

__all__ = [
    "DEFAULT_FOLDER",
    "LOOPBACK",
    "ApprovalDesk",
    "Attachment",
    "ChatAgent",
    "ChatHost",
    "ChatMessage",
    "ChatSession",
    "EvalFolder",
    "Recorder",
    "RunFolder",
    "ViewerServer",
    "assign_lanes",
    "build_spans",
    "check_host",
    "export",
    "import_otlp",
    "layout",
    "make_server",
    "record",
    "serve",
]
