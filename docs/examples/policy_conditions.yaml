facts: {order: get_order}

rules:
  - name: only-pending
    tools: refund
    when: order(order_id).status != 'pending'
    allow: false
    reason: Only a pending order can be refunded.

  - name: read-first
    tools: refund
    when: not any(c.order_id == order_id for c in calls('get_order'))
    allow: false
    reason: Read the order first.

  - name: daily-cap
    tools: refund
    when: sum(c.amount for c in calls('refund', per='user', within='24h')) + amount > 500
    allow: false
    reason: A user gets 500 a day at most.
