"""The language of conditions. It is parsed, checked and bounded, and never run as code."""
