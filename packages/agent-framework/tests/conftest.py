import warnings

# Older releases import a module that OpenTelemetry has since deprecated; no mark covers an import.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "The opentelemetry._logs module", DeprecationWarning)
    from agent_framework import Agent  # noqa: F401
