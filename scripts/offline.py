"""Keep code away from the developer's files, credentials and network.

The tests do this for themselves; `python scripts/offline.py FILE` does it for a script.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

# Frameworks read these, and write to the home folder, as soon as they are imported.
OFFLINE = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AGNO_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_TELEMETRY_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "GRAPHITI_TELEMETRY_ENABLED": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MEM0_TELEMETRY": "False",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
}
CREDENTIALS = ("OPENAI_", "ANTHROPIC_", "CLAUDE", "GOOGLE_", "GEMINI_", "AWS_", "AZURE_", "ZEP_")
LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1")


def _refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise OSError(f"tests reach only loopback, and this one tried {host!r}")


def go_offline():
    """Returns the scratch home folder, for the caller to clean up."""
    for name in [name for name in os.environ if name.startswith(CREDENTIALS)]:
        del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="home-", ignore_cleanup_errors=True)
    os.environ.setdefault("AA_REAL_HOME", str(Path.home()))
    os.environ.update(OFFLINE, HOME=home.name)
    sys.addaudithook(_refuse_other_hosts)
    return home


if __name__ == "__main__":
    with go_offline():
        runpy.run_path(sys.argv.pop(1), run_name="__main__")
