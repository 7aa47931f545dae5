"""Reading the files that users write, such as policies, and writing our own."""

from ._private import write_private
from ._text import MAX_DOCUMENT_BYTES, decode_text, read_text

__all__ = ["MAX_DOCUMENT_BYTES", "decode_text", "read_text", "write_private"]
