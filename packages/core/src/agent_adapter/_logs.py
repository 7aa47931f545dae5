"""The product's log output."""

from __future__ import annotations

import logging
import os

from agent_adapter._argument_types import checks_types
from agent_adapter.errors import ConfigError

_HANDLER_NAME = "agent_adapter.enable_logging"


def log_failure(logger: logging.Logger, what: str, error: BaseException) -> None:
    """Log a foreign exception: its class at WARNING, and its text, which may leak, at DEBUG.

    Args:
        logger: Where to log it.
        what: What failed, such as "the policy".
        error: What it raised.
    """
    logger.warning("%s failed with %s", what, type(error).__name__)
    logger.debug("%s failed", what, exc_info=error)


@checks_types
def enable_logging(
    path: str | os.PathLike[str] | None = None, *, level: int | str = logging.INFO
) -> logging.Handler:
    """Send the product's logs to stderr, or append them to the file at `path`.

    A later call replaces the handler of an earlier one. Add a `LoggingHook` to an executor
    for a line per call. At DEBUG the log holds the text of tools' exceptions.

    Args:
        path: The file to append to; by default, standard error.
        level: The lowest level to log, as a number or a name.

    Raises:
        ConfigError: The level is unknown.
    """
    logger = logging.getLogger("agent_adapter")
    try:
        logger.setLevel(level.upper() if isinstance(level, str) else level)
    except (TypeError, ValueError):
        raise ConfigError(f"unknown log level {level!r}: use DEBUG, INFO or WARNING") from None
    handler = logging.StreamHandler() if path is None else _file_handler(path)
    handler.name = _HANDLER_NAME
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s %(message)s"))
    for earlier in [known for known in logger.handlers if known.name == _HANDLER_NAME]:
        logger.removeHandler(earlier)
        earlier.close()
    logger.addHandler(handler)
    return handler


def _file_handler(path: str | os.PathLike[str]) -> logging.Handler:
    try:
        os.close(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600))
        return logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise ConfigError(f"cannot log to {os.fspath(path)!r}: {error.strerror}") from error
