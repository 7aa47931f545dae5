"""Ask the installed hook about a shell command, as Claude Code would. The command is not run."""

import json
import subprocess
import sys
from pathlib import Path

settings = json.loads(Path(".claude/settings.json").read_text())
hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
event = {
    "hook_event_name": "PreToolUse",
    "session_id": "tutorial",
    "cwd": str(Path.cwd()),
    "tool_name": "Bash",
    "tool_input": {"command": sys.argv[1]},
}
answer = subprocess.run(hook, shell=True, input=json.dumps(event), capture_output=True, text=True)

if answer.returncode:
    print("blocked:", answer.stderr.strip())
elif answer.stdout.strip():
    decision = json.loads(answer.stdout)["hookSpecificOutput"]
    print(f"{decision['permissionDecision']}: {decision['permissionDecisionReason']}")
else:
    print("no objection")
