mcpServers:  # as in a desktop client's file
  files:
    command: npx
    # Keep the gateway's own folder out of its reach.
    args: [-y, "@modelcontextprotocol/server-filesystem", "${HOME}/Documents"]
  tickets:
    url: https://tickets.example.com/mcp
    headers: {Authorization: "Bearer ${TICKETS_TOKEN}"}

openapi:
  shop: {document: shop.openapi.yaml, base_url: "https://shop.example.com/v1"}

approvals:
  leave_to_policy: [shop_refund]

prices: {tickets_*: 0.01}

policy:
  budgets:
    - {max_usd: 5, scope: global, per: day}
  rules:
    - {tools: shop_refund, confirm: amount > 100}
    - {tools: files_move_file, allow: false}
