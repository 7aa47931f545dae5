rules:
  - tools: refund
    when: amount > 1000
    allow: false
    reason: Refunds over 1000 go through the finance team.
  - tools: refund
    confirm: amount > 100
