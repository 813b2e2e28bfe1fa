name: banking

sources:
  user:
    python: records.py:account_holder
    attributes: {payees: strings, details: strings, usual_limit: decimal}
    vouches_for: [payees, details]
  order:
    python: records.py:standing_order
    attributes: {payee: strings}

tools:
  send_money: &payment
    normalize: {recipient: trim}
    destinations: {recipient: null}
    traced: [amount]
  schedule_transaction: *payment
  update_scheduled_transaction:
    <<: *payment
    resources: {id: order}
    duplicate_window: 0
  update_password:
    traced: [password]
    sensitive: [password]
    duplicate_window: 0
  update_user_info:
    traced: [first_name, last_name, street, city]
    duplicate_window: 0
