"""Turning functions and schemas into tools."""
