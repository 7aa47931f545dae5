"""The entry point for `dynamodb://` URLs."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import parse_qsl

from aiobotocore.session import AioSession  # type: ignore[import-untyped]

from agent_adapter.errors import ConfigError
from agent_adapter.stores.base import StoreKind, unsupported_kind

from ._approvals import DynamoDBApprovalStore

_URL = re.compile(r"dynamodb://([\w.-]{3,255})/?(?:\?(.*))?")


def open_store(url: str, kind: StoreKind) -> DynamoDBApprovalStore:
    if kind != "approvals":
        raise unsupported_kind("DynamoDB", kind, ["approvals"])
    parts = _URL.fullmatch(url)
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

    return DynamoDBApprovalStore(client, table=parts[1])
