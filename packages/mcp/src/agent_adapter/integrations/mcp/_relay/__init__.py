"""Passing all of MCP between clients and the servers whose tools they call."""
