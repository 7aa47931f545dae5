"""The state store, and approvals on it, in DynamoDB."""

from ._state import DynamoDBStateStore
from ._views import DynamoDBApprovalStore

__all__ = ["DynamoDBApprovalStore", "DynamoDBStateStore"]
