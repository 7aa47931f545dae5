import warnings

with warnings.catch_warnings():
    # `crewai.rag` refuses the attributes that Python sets for its own submodules.
    warnings.filterwarnings("ignore", "Cannot set an attribute on 'crewai.rag'", ImportWarning)
    # The OpenTelemetry that early 1.15 releases pin reads entry points the old way.
    warnings.filterwarnings("ignore", "SelectableGroups dict interface", DeprecationWarning)
    import crewai  # noqa: F401
