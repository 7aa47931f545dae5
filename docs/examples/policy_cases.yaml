facts:
  order: {A1: {status: pending}, B2: {status: delivered}}
caller: {user: ada}

cases:
  - name: a delivered order
    call: {tool: refund, arguments: {order_id: B2, amount: 5}}
    expect: deny
    rule: only-pending

  - name: the cap comes back after a day
    earlier:
      - {tool: refund, arguments: {order_id: A1, amount: 500}, ago: 25h}
      - {tool: get_order, arguments: {order_id: A1}}
    call: {tool: refund, arguments: {order_id: A1, amount: 5}}
    expect: allow
