"""`agent-adapter hook`: one policy for the tool calls of Claude Code, Codex and Gemini CLI."""

__all__: list[str] = []
