"""Images and files that a tool returns or a message carries."""

from __future__ import annotations

import base64
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from agent_adapter._record import Record


def _from_base64(data: Any) -> Any:
    return base64.b64decode(data, validate=True) if isinstance(data, str) else data


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


class _Media(Record):
    data: Annotated[
        bytes,
        BeforeValidator(_from_base64),
        PlainSerializer(_to_base64, when_used="json"),
        Field(repr=False),
    ]
    media_type: str = Field(pattern=r"^[\w.+-]+/[\w.+-]+")
    name: str = ""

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
    """An image, as bytes and a media type such as `image/png`."""

    type: Literal["image"] = "image"

    def __init__(self, data: bytes, media_type: str, name: str = "", **fields: Any) -> None:
        super().__init__(data=data, media_type=media_type, name=name, **fields)


class File(_Media):
    """A document, as bytes, a media type such as `application/pdf` and an optional name."""

    type: Literal["file"] = "file"

    def __init__(self, data: bytes, media_type: str, name: str = "", **fields: Any) -> None:
        super().__init__(data=data, media_type=media_type, name=name, **fields)


def media_in(value: Any) -> tuple[Image | File, ...]:
    """The images and files of a tool's result, which holds them alone or in a list."""
    if isinstance(value, Image | File):
        return (value,)
    if isinstance(value, list | tuple):
        return tuple(item for item in value if isinstance(item, Image | File))
    return ()
