# For each rule of policy.yaml, a call that it stops and one that it lets through.
# The facts are the data in shop.py, but for what a case puts under `facts`.
earlier:
  - &found {tool: find_customer, arguments: {email: ada@example.com}, result: ada}
  - &read-open {tool: get_order, arguments: {order_id: open}}
  - &read-sent {tool: get_order, arguments: {order_id: sent}}

cases:
  - name: an order before the customer is found
    earlier: []
    call: {tool: get_order, arguments: {order_id: open}}
    expect: deny
    rule: find-first

  - name: a product before the customer is found
    earlier: []
    call: {tool: get_product, arguments: {item_id: lamp-red}}
    expect: allow

  - name: an order once the customer is found
    call: {tool: get_order, arguments: {order_id: open}}
    expect: allow

  - name: the profile of a customer who was found second
    earlier:
      - *found
      - {tool: find_customer, arguments: {email: bob@example.com}, result: bob}
    call: {tool: get_customer, arguments: {customer_id: bob}}
    expect: deny
    rule: own-profile

  - name: the profile of the first one
    earlier:
      - *found
      - {tool: find_customer, arguments: {email: bob@example.com}, result: bob}
    call: {tool: get_customer, arguments: {customer_id: ada}}
    expect: allow

  - name: another customer's order
    call: {tool: get_order, arguments: {order_id: bobs}}
    expect: deny
    rule: own-order

  - name: a change waits for the customer
    call: {tool: change_address, arguments: {order_id: open, address: 1 High Street}}
    expect: confirm
    rule: customer-confirms

  - name: a change to an order that was read in another conversation
    earlier:
      - *found
      - {<<: *read-open, thread: other}
    call: {tool: cancel_order, arguments: {order_id: open, reason: no longer needed}}
    expect: deny
    rule: read-first

  - name: cancelling a pending order that was read
    call: {tool: cancel_order, arguments: {order_id: open, reason: no longer needed}}
    expect: confirm

  - name: cancelling a delivered order
    call: {tool: cancel_order, arguments: {order_id: sent, reason: no longer needed}}
    expect: deny
    rule: only-pending

  - name: returning a pending order
    call: {tool: return_items, arguments: {order_id: open, item_ids: [lamp-red], payment_id: visa}}
    expect: deny
    rule: only-delivered

  - name: returning a delivered order to the card that paid
    call: {tool: return_items, arguments: {order_id: sent, item_ids: [lamp-red], payment_id: visa}}
    expect: confirm

  - name: cancelling for another reason
    call: {tool: cancel_order, arguments: {order_id: open, reason: too dear}}
    expect: deny
    rule: cancel-reason

  - name: cancelling a mistake
    call: {tool: cancel_order, arguments: {order_id: open, reason: ordered by mistake}}
    expect: confirm

  - name: a second exchange, in a later conversation
    earlier:
      - *found
      - *read-sent
      - {tool: exchange_items, arguments: {order_id: sent, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}, thread: other, ago: 30d}
    call: {tool: exchange_items, arguments: {order_id: sent, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}}
    expect: deny
    rule: swap-once

  - name: an exchange after a change to another order
    earlier:
      - *found
      - *read-sent
      - {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}}
    call: {tool: exchange_items, arguments: {order_id: sent, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}}
    expect: confirm

  - name: cancelling after the items were changed
    earlier:
      - *found
      - *read-open
      - {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}}
    call: {tool: cancel_order, arguments: {order_id: open, reason: no longer needed}}
    expect: deny
    rule: frozen-after-swap

  - name: cancelling after the address was changed
    earlier:
      - *found
      - *read-open
      - {tool: change_address, arguments: {order_id: open, address: 1 High Street}}
    call: {tool: cancel_order, arguments: {order_id: open, reason: no longer needed}}
    expect: confirm

  - name: returning an item that the order lacks
    call: {tool: return_items, arguments: {order_id: sent, item_ids: [lamp-blue], payment_id: visa}}
    expect: deny
    rule: items-in-order

  - name: returning one item twice
    call: {tool: return_items, arguments: {order_id: sent, item_ids: [lamp-red, lamp-red], payment_id: visa}}
    expect: deny
    rule: items-in-order

  - name: two new items for one
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-blue, lamp-gold], payment_id: visa}}
    expect: deny
    rule: one-for-one

  - name: a lamp for another lamp that is in stock
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: visa}}
    expect: confirm

  - name: a desk for a lamp
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [desk-oak], payment_id: visa}}
    expect: deny
    rule: same-product

  - name: a lamp for itself
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-red], payment_id: visa}}
    expect: deny
    rule: same-product

  - name: a lamp that is out of stock
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-green], payment_id: visa}}
    expect: deny
    rule: in-stock

  - name: another customer's card
    call: {tool: change_payment, arguments: {order_id: open, payment_id: amex}}
    expect: deny
    rule: own-payment

  - name: the card that has already paid
    call: {tool: change_payment, arguments: {order_id: open, payment_id: visa}}
    expect: deny
    rule: other-payment

  - name: another method of the customer's own
    call: {tool: change_payment, arguments: {order_id: open, payment_id: paypal}}
    expect: confirm

  - name: a gift card below the total
    call: {tool: change_payment, arguments: {order_id: open, payment_id: gift}}
    expect: deny
    rule: gift-covers-total

  - name: a gift card that just covers the total
    facts: {customer: {ada: {payments: {gift: {kind: gift_card, balance: 40}}}}}
    call: {tool: change_payment, arguments: {order_id: open, payment_id: gift}}
    expect: confirm

  - name: a gift card below the difference
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-gold], payment_id: gift}}
    expect: deny
    rule: gift-covers-difference

  - name: a gift card that covers the difference
    call: {tool: change_items, arguments: {order_id: open, item_ids: [lamp-red], new_item_ids: [lamp-blue], payment_id: gift}}
    expect: confirm

  - name: a refund to a method that did not pay
    call: {tool: return_items, arguments: {order_id: sent, item_ids: [lamp-red], payment_id: paypal}}
    expect: deny
    rule: refund-to-source

  - name: a refund to a gift card
    call: {tool: return_items, arguments: {order_id: sent, item_ids: [lamp-red], payment_id: gift}}
    expect: confirm

  - name: a change after the handover
    earlier:
      - *found
      - *read-open
      - {tool: hand_over, arguments: {summary: Upset}}
    call: {tool: cancel_order, arguments: {order_id: open, reason: no longer needed}}
    expect: deny
    rule: handed-over

  - name: reading after the handover
    earlier:
      - *found
      - {tool: hand_over, arguments: {summary: Upset}}
    call: {tool: get_order, arguments: {order_id: open}}
    expect: allow

  - name: goodwill of less than nothing
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: -5}}
    expect: deny
    rule: goodwill-is-positive

  - name: goodwill past the order's total
    earlier:
      - *found
      - *read-open
      - {tool: goodwill_refund, arguments: {order_id: open, amount: 30}, ago: 90d}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 10.01}}
    expect: deny
    rule: goodwill-within-total

  - name: goodwill up to the order's total
    earlier:
      - *found
      - *read-open
      - {tool: goodwill_refund, arguments: {order_id: open, amount: 30}, ago: 90d}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 10}}
    expect: allow

  - name: over 200 in a day, on two orders
    earlier:
      - *found
      - *read-open
      - {tool: goodwill_refund, arguments: {order_id: sent, amount: 180}, ago: 23h}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 30}}
    expect: confirm
    rule: finance-approves

  - name: over 200 in two days
    earlier:
      - *found
      - *read-open
      - {tool: goodwill_refund, arguments: {order_id: sent, amount: 180}, ago: 25h}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 30}}
    expect: allow

  - name: a trainee's goodwill
    caller: {user: tom, groups: [support, trainees]}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 5}}
    expect: deny
    rule: no-trainee-goodwill

  - name: a colleague's goodwill
    caller: {user: sue, groups: [support]}
    call: {tool: goodwill_refund, arguments: {order_id: open, amount: 5}}
    expect: allow
