"""Approvals in DynamoDB."""

from ._approvals import DynamoDBApprovalStore

__all__ = ["DynamoDBApprovalStore"]
