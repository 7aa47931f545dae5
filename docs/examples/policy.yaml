# yaml-language-server: $schema=../policy.schema.json
environments: [dev, prod]
default: {prod: deny, dev: allow}

rules:
  - effects: read
    allow: true
  - tools: refund
    teams: [support]
    allow: true
    confirm: amount > 100

guards:
  - guard: pii
    on: [result, llm_response]
    action: redact

budgets:
  - {max_usd: 20, scope: team, per: day}
rate_limits:
  - {kind: llm, calls: 60, per: 60}
limits:
  max_calls: 30
