"""Reading the files that users write, such as policies, and writing our own."""

from ._json_values import json_values
from ._private import create_private, write_private
from ._text import MAX_DOCUMENT_BYTES, read_text

__all__ = ["MAX_DOCUMENT_BYTES", "create_private", "json_values", "read_text", "write_private"]
