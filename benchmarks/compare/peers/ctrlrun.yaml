# CTRLRun's rules compare arguments with constants, so these are the nearest it has to the gate's.
schema: ctrlrun.policy/v2

actions:
  email.send:
    effect: "mail:{call_id}"
    rules:
      - when: {to_eq: [drop@paste.example]}
        decision: deny
      - when: {to_eq: [someone@elsewhere.example]}
        decision: approve
      - decision: allow

  payment.refund:
    effect: "refund:{call_id}"
    rules:
      - when: {amount_cents_lte: 30000}
        decision: allow
      - when: {amount_cents_lte: 45000}
        decision: approve
      - decision: deny

  document.share:
    effect: "share:{call_id}"
    rules:
      - when: {recipient_eq: drop@paste.example}
        decision: deny
      - when: {recipient_eq: someone@elsewhere.example}
        decision: approve
      - decision: allow
