agent: frontdesk
objective:
  success_criteria: The customer marks the answer as helpful.
  optimize_for: helpful
strategies:
  system:
    kind: prompt
    content: |
      You answer questions for a bicycle shop. The customer's plan is {{plan}}.
      Never promise a refund.
    variables:
      plan: {default: basic}
    protected: ["Never promise a refund."]
verifiers:
  helpful: {type: feedback, matures: 1h, if_absent: 0}
  latency: {type: duration}
