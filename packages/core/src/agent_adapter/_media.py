"""Images and files that a tool returns or a message carries."""

from __future__ import annotations

import base64
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from agent_adapter._encoding import Media
from agent_adapter._record import Record


def _from_base64(data: Any) -> Any:
    return base64.b64decode(data, validate=True) if isinstance(data, str) else data


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


class _Media(Record, Media):
    data: Annotated[
        bytes,
        BeforeValidator(_from_base64),
        PlainSerializer(_to_base64, when_used="json"),
        Field(repr=False),
    ]
    """The content."""
    # Compiled here once, or pydantic would do it for each class.
    media_type: str = Field(pattern=re.compile(r"^[\w.+-]+/[\w.+-]+"))
    """Its type, such as `image/png`."""
    name: str = ""
    """A file name to show."""

    @property
    def base64(self) -> str:
        """The bytes as base64 text."""
        return _to_base64(self.data)

    @property
    def data_url(self) -> str:
        """The bytes as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.base64}"

    @property
    def placeholder(self) -> str:
        """What stands for it where only text fits."""
        label = f"{type(self).__name__.lower()} {self.name}".rstrip()
        return f"[{label}: {self.media_type}, {len(self.data)} bytes]"


class Image(_Media):
    """An image that a tool returns or a user sends.

    Args:
        data: The image's bytes.
        media_type: Its type, such as `image/png`.
        name: A file name to show.
        **fields: The `type`, which pydantic passes when it reads JSON.
    """

    type: Literal["image"] = "image"
    """Tells it from a file in JSON."""

    def __init__(self, data: bytes, media_type: str, name: str = "", **fields: Any) -> None:
        super().__init__(data=data, media_type=media_type, name=name, **fields)


class File(_Media):
    """A document that a tool returns or a user sends.

    Args:
        data: The document's bytes.
        media_type: Its type, such as `application/pdf`.
        name: A file name to show.
        **fields: The `type`, which pydantic passes when it reads JSON.
    """

    type: Literal["file"] = "file"
    """Tells it from an image in JSON."""

    def __init__(self, data: bytes, media_type: str, name: str = "", **fields: Any) -> None:
        super().__init__(data=data, media_type=media_type, name=name, **fields)


def media_in(value: Any) -> tuple[Image | File, ...]:
    """Return the images and files of a tool's result.

    Args:
        value: The result, which may hold them alone or in a list.
    """
    if isinstance(value, Image | File):
        return (value,)
    if isinstance(value, list | tuple):
        return tuple(item for item in value if isinstance(item, Image | File))
    return ()
