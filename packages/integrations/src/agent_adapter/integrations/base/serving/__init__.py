"""What every server checks before a request reaches the executor; it needs no web framework."""

from ._bodies import BODY_TIMEOUT_S, MAX_BODY_BYTES, decode_json, read_body
from ._fields import ID_PATTERN, RequestInvalid, body_as, choice, matching, whole_number
from ._hosts import HostCheck, is_loopback, require_local_client
from ._refusal import RequestRefused
from ._tokens import TokenTable, bearer_token, tokens_from_env

__all__ = [
    "BODY_TIMEOUT_S",
    "ID_PATTERN",
    "MAX_BODY_BYTES",
    "HostCheck",
    "RequestInvalid",
    "RequestRefused",
    "TokenTable",
    "bearer_token",
    "body_as",
    "choice",
    "decode_json",
    "is_loopback",
    "matching",
    "read_body",
    "require_local_client",
    "tokens_from_env",
    "whole_number",
]
