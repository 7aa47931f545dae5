# 1. List your sources below.
# 2. agent-adapter gateway lock                 Read their tools, and accept them.
# 3. Set AA_AUDIT_KEY to a secret that you keep, of 16 characters or more.
# 4. agent-adapter gateway --allow-anonymous    Or have a desktop client run it with --stdio.
#
# ${NAME} and ${NAME:-default} come from the environment. Paths start at this file's folder.

# A desktop client's "mcpServers": {...} can take the place of this section. Start it at the left
# margin, with no tabs, no // comments and no comma after it.
mcpServers:
  files:  # its tools are served as files_read_text_file and so on
    command: npx
    # Keep this folder out of its reach, or a tool could change these settings.
    args: [-y, "@modelcontextprotocol/server-filesystem", "${HOME}/Documents"]
  # tickets:
  #   url: https://tickets.example.com/mcp
  #   headers: {Authorization: "Bearer ${TICKETS_TOKEN}"}
  #   oauth: {as: user, issuer: https://login.example.com, client_id: gw}  # in place of that header
  #   tools: [search, reply]  # only these
  #   tags: [untrusted]  # after one of these, every write needs approval

# openapi:
#   shop:
#     document: shop.openapi.yaml  # or a URL
#     base_url: https://shop.example.com/v1
#     headers: {X-Api-Key: "${SHOP_KEY}"}

# python: ["tools.py:registry"]

# sign_in:  # callers log in at your OpenID Connect issuer
#   issuer: https://login.example.com
#   url: https://gateway.example.com  # where clients reach this gateway
#   client_id: gateway  # for logins in a browser

# state: .agent_adapter/approvals.db  # or a store's URL; replicas must share it

# A tool that is not known to be read-only needs approval. To decide, run this in this folder:
#   agent-adapter ui --state .agent_adapter/approvals.db
approvals:
  wait_s: 50  # how long a call is held open; after that, the client repeats it
  # leave_to_policy: [files_create_directory]  # these ask only when a rule below says so

# US dollars for each call, which the policy's budgets count.
# prices: {shop_*: 0.01}

# Or the name of a policy file.
# policy:
#   rules:
#     - {tools: files_move_file, allow: false}
#   budgets:
#     - {max_usd: 5, scope: global, per: day}
#   rate_limits:
#     - {kind: tool, calls: 120, per: 60}

# audit: true  # or {keep_days: 400, syslog: "tls://siem.example.com"}
# record: true  # or {keep_runs: 200, keep_days: 7}
# logs: text  # or json
# metrics: {port: 9464}  # for Prometheus
# traces: {url: "http://localhost:4318/v1/traces"}
# record_content: false  # keep arguments and results for the viewer
# tool_search: false  # list two tools, search_tools and call_tool, in place of all
