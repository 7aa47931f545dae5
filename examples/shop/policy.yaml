# yaml-language-server: $schema=../../docs/policy.schema.json
# All but the last four rules restate the retail rules of tau2-bench (Sierra Research, MIT licence).
# A conversation is a thread.
facts: {customer: get_customer, order: get_order, item: get_product}

rules:
  - name: find-first
    tools: [get_customer, get_order, cancel_order, "change_*", "*_items", goodwill_refund]
    when: len(calls('find_customer', per='thread')) == 0
    allow: false
    reason: Find the customer first.

  - name: own-profile
    tools: get_customer
    when: customer_id != calls('find_customer', per='thread')[0].result
    allow: false
    reason: A conversation serves only the customer who was found first.

  - name: own-order
    tools: [get_order, cancel_order, "change_*", "*_items", goodwill_refund]
    when: order(order_id).owner != calls('find_customer', per='thread')[0].result
    allow: false
    reason: A conversation serves only the customer who was found first.

  - name: customer-confirms
    tags: order
    confirm: true
    reason: The customer confirms each change.

  - name: read-first
    effects: write
    when: not any(c.order_id == order_id for c in calls('get_order', per='thread'))
    allow: false
    reason: Read the order before you change it.

  - name: only-pending
    tools: [cancel_order, "change_*"]
    when: order(order_id).status != 'pending'
    allow: false
    reason: Only a pending order can be cancelled or changed.

  - name: only-delivered
    tools: [return_items, exchange_items]
    when: order(order_id).status != 'delivered'
    allow: false
    reason: Only a delivered order can be returned or exchanged.

  - name: cancel-reason
    tools: cancel_order
    when: reason not in ['no longer needed', 'ordered by mistake']
    allow: false
    reason: The reason is either "no longer needed" or "ordered by mistake".

  - name: swap-once
    tools: [change_items, exchange_items]
    when: len(calls(['change_items', 'exchange_items'], per='global', by=order_id)) > 0
    allow: false
    reason: An order's items can be changed or exchanged only once.

  - name: frozen-after-swap
    tools: [cancel_order, change_address, change_payment]
    when: len(calls('change_items', per='global', by=order_id)) > 0
    allow: false
    reason: An order whose items were changed cannot be changed again or cancelled.

  - name: items-in-order
    tools: "*_items"
    when: >
      any(len(i for i in item_ids if i == one) > len(i for i in order(order_id).items if i == one)
          for one in item_ids)
    allow: false
    reason: Name only items that the order has.

  - name: one-for-one
    tools: [change_items, exchange_items]
    when: len(item_ids) != len(new_item_ids)
    allow: false
    reason: Name one new item for each old one.

  - name: same-product
    tools: [change_items, exchange_items]
    when: >
      any(old == new or item(old).product_id != item(new).product_id
          for old, new in zip(item_ids, new_item_ids))
    allow: false
    reason: A new item is another variant of the same product.

  - name: in-stock
    tools: [change_items, exchange_items]
    when: not all(item(new).in_stock for new in new_item_ids)
    allow: false
    reason: A new item must be in stock.

  - name: own-payment
    tools: [change_payment, "*_items"]
    when: payment_id not in customer(order(order_id).owner).payments
    allow: false
    reason: Use one of the customer's own payment methods.

  - name: other-payment
    tools: change_payment
    when: payment_id == order(order_id).paid_with
    allow: false
    reason: The order is already paid with that method.

  - name: gift-covers-total
    tools: change_payment
    when: >
      customer(order(order_id).owner).payments[payment_id].kind == 'gift_card'
      and customer(order(order_id).owner).payments[payment_id].balance < order(order_id).total
    allow: false
    reason: The gift card does not cover the order.

  - name: gift-covers-difference
    tools: [change_items, exchange_items]
    when: >
      customer(order(order_id).owner).payments[payment_id].kind == 'gift_card'
      and customer(order(order_id).owner).payments[payment_id].balance
          < sum(item(new).price for new in new_item_ids) - sum(item(old).price for old in item_ids)
    allow: false
    reason: The gift card does not cover the difference in price.

  - name: refund-to-source
    tools: return_items
    when: >
      payment_id != order(order_id).paid_with
      and customer(order(order_id).owner).payments[payment_id].kind != 'gift_card'
    allow: false
    reason: A return is refunded to the method that paid, or to a gift card.

  - name: handed-over
    effects: write
    when: len(calls('hand_over', per='thread')) > 0
    allow: false
    reason: A colleague has taken over, so change nothing.

  # Or a refund of less than nothing would raise the two caps below.
  - name: goodwill-is-positive
    tools: goodwill_refund
    when: amount <= 0
    allow: false
    reason: Refund more than nothing.

  - name: goodwill-within-total
    tools: goodwill_refund
    when: >
      sum(c.amount for c in calls('goodwill_refund', per='global', by=order_id)) + amount
      > order(order_id).total
    allow: false
    reason: Goodwill on an order cannot add up to more than its total.

  - name: finance-approves
    tools: goodwill_refund
    confirm: >
      sum(c.amount for c in calls('goodwill_refund', per='global', within='24h',
                                  by=order(order_id).owner)) + amount > 200
    approvers: {groups: finance}
    reason: The customer has had over 200 of goodwill in a day.

  - name: no-trainee-goodwill
    tools: goodwill_refund
    groups: trainees
    allow: false
    reason: Trainees make no goodwill refunds.
