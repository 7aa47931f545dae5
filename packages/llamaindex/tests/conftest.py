import warnings

from pydantic.warnings import UnsupportedFieldAttributeWarning

# Older releases of LlamaIndex misplace a `Field` in their own models, which warns on import.
with warnings.catch_warnings(action="ignore", category=UnsupportedFieldAttributeWarning):
    import llama_index.core.agent.workflow  # noqa: F401
