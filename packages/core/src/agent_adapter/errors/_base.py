"""The root of the error hierarchy, and the errors of setting the product up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self


class AdapterError(Exception):
    """The base of every error that Agent Adapter raises; `kind` tells them apart."""

    kind: str = "internal-error"
    retryable: bool = False
    retry_after: float | None = None
    """The seconds to wait before a retry. Past `Backoff.max_s`, a tool is not retried."""
    history: tuple[Any, ...] = ()
    """The `Message`s so far, when this error ended a tool loop; pass them back to go on."""
    run_id: str = ""
    """The run to go on in."""

    _details: ClassVar[tuple[str, ...]] = ()
    calls_ended = 0
    """How many calls have had it as their outcome; all but the first only passed it on."""

    @classmethod
    def rebuilt(cls, kind: str, message: str, details: Mapping[str, Any]) -> Self:
        """Make the error again from the fields of its `ErrorInfo`.

        Args:
            kind: The error's `kind`.
            message: Its text.
            details: Its `facts()`.
        """
        error = cls.__new__(cls)
        error.args = (message,)
        vars(error).update({**dict.fromkeys(cls._details, ""), **details}, kind=kind)
        return error

    def facts(self) -> dict[str, Any]:
        """The attributes that its `ErrorInfo` carries as `details`."""
        return {key: getattr(self, key, None) for key in self._details}

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls __init__ with `args`, which breaks task queues for keyword arguments.
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(cls: type[AdapterError], args: tuple[Any, ...]) -> AdapterError:
    error = cls.__new__(cls)
    error.args = args
    if isinstance(error, ImportError):
        error.msg = args[0]
    return error


class ConfigError(AdapterError):
    """A setting is invalid."""

    kind = "config-invalid"


class MissingDependency(AdapterError, ModuleNotFoundError):
    """A distribution that this call needs is not installed."""

    kind = "missing-dependency"
    extra: str = ""
    _details = ("extra",)

    @classmethod
    def for_extra(cls, extra: str, needed_by: str, *, module: str | None = None) -> Self:
        """The error for `needed_by`, with the command that installs `extra`.

        Args:
            extra: The distribution's short name, such as "redis".
            needed_by: What the user tried to use.
            module: The module that could not be imported.
        """
        error = cls(
            f"{needed_by} needs the agent-adapter-{extra} distribution and its dependencies: "
            f'run `pip install ".[{extra}]"` in a checkout of Agent Adapter'
        )
        error.extra, error.name = extra, module
        return error


class IntegrationError(AdapterError):
    """A framework integration is unknown or failed."""

    kind = "integration-error"


class AuthError(AdapterError):
    """Authentication or authorisation failed."""

    kind = "auth-error"


class Unauthorized(AuthError):
    """The caller has no valid credentials."""

    kind = "unauthorized"


class Forbidden(AuthError):
    """The caller is known but lacks the permission."""

    kind = "forbidden"


class OptimiserError(AdapterError):
    """The optimiser could not complete."""

    kind = "optimiser-error"
