mcpServers:
  tickets:
    url: https://tickets.example.com/mcp
    headers: {Authorization: "Bearer ${TICKETS_TOKEN}"}

state: ${DATABASE_URL}

sign_in:
  issuer: https://login.example.com/realms/staff
  url: https://tools.example.com
  approver_groups: [support-leads]
  client_id: tools-inbox
  client_secret: ${INBOX_SECRET}

approvals:
  notify:
    inbox_url: https://tools.example.com/review
    remind_s: 3600
    slack:
      token: ${SLACK_TOKEN}
      signing_secret: ${SLACK_SIGNING_SECRET}
      channel: "#approvals"
      users:
        U024BE7LH: {id: ann, groups: [support-leads]}

audit:
  keep_days: 400
  syslog: tls://siem.example.com
record: {keep_days: 7}

logs: json
metrics: {host: 0.0.0.0, port: 9464}
traces: {url: "http://collector:4318/v1/traces"}
