"""Agents as the tools of other agents."""
