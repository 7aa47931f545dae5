"""The entry point for `dynamodb://` URLs."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import parse_qsl

from aiobotocore.session import AioSession  # type: ignore[import-untyped]

from agent_adapter.errors import ConfigError
from agent_adapter.stores.base import StoreKind, accepts_data_loss, unsupported_kind

from ._state import DynamoDBStateStore
from ._views import DynamoDBApprovalStore

_STORES = {"state": DynamoDBStateStore, "approvals": DynamoDBApprovalStore}
_URL = re.compile(r"dynamodb://([\w.-]{3,255})/?(?:\?(.*))?")


def open_store(url: str, kind: StoreKind) -> object:
    if kind not in _STORES:
        raise unsupported_kind("DynamoDB", kind, [*_STORES, "checkpoints", "budgets"])
    parts = _URL.fullmatch(accepts_data_loss(url)[0])
    options = dict(parse_qsl(parts[2] or "")) if parts else {}
    if parts is None or options.keys() - {"region", "endpoint_url"}:
        raise ConfigError(
            "a DynamoDB URL is dynamodb://TABLE, with the options region and endpoint_url; "
            "credentials come from AWS's usual sources"
        )

    def client() -> Any:
        return AioSession().create_client(
            "dynamodb", region_name=options.get("region"), endpoint_url=options.get("endpoint_url")
        )

    return _STORES[kind](client, table=parts[1])
