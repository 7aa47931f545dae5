import warnings

with warnings.catch_warnings():
    # Semantic Kernel's own models use a method that pydantic has deprecated.
    warnings.filterwarnings("ignore", "The `__get_pydantic_core_schema__` method")
    import semantic_kernel.agents
    import semantic_kernel.connectors.ai.open_ai  # noqa: F401
