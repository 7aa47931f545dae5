"""The gateway. Its interface is `agent-adapter gateway` and its file, so it exports nothing."""

__all__: list[str] = []
