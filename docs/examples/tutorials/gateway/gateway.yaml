mcpServers:
  tickets:
    url: http://127.0.0.1:8001/mcp

approvals:
  wait_s: 1  # the default holds a call open for 50 seconds

policy:
  rules:
    - name: interns-do-not-delete
      tools: tickets_delete
      teams: interns
      allow: false
      reason: Ask a colleague to delete it.
