agent: orders
entrypoint: assistant:handle
objective:
  success_criteria: The customer's question about their orders is settled.
  optimize_for: settled
strategies:
  system:
    kind: prompt
    content: |
      You help a bicycle shop's customers with their orders. Look up facts, and never guess them.
    protected: ["never guess them"]
verifiers:
  settled: {type: feedback, matures: 1h, if_absent: 0}
  tokens: {type: tokens}
skills:
  tools:
    list_orders: {effect: read}
    get_order: {effect: read}
