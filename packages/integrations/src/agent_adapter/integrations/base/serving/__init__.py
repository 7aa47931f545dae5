"""What every server checks before a request reaches the executor; it needs no web framework."""

from ._bodies import BODY_TIMEOUT_S, MAX_BODY_BYTES, decode_json, read_body
from ._hosts import HostCheck, is_loopback, require_local_client
from ._refusal import RequestRefused
from ._tokens import TokenTable, bearer_token, tokens_from_env

__all__ = [
    "BODY_TIMEOUT_S",
    "MAX_BODY_BYTES",
    "HostCheck",
    "RequestRefused",
    "TokenTable",
    "bearer_token",
    "decode_json",
    "is_loopback",
    "read_body",
    "require_local_client",
    "tokens_from_env",
]
