agent: triage-gepa
model:
  prompt: system
  daily_tokens: 500000
objective:
  success_criteria: The answer is exactly the name of the team that should get the message.
  optimize_for: right
strategies:
  system:
    kind: prompt
    content: |
      You sort messages for {{shop}}. Its teams are billing, shipping and account.
      Say which team should handle the message.
      Never promise a refund.
    variables:
      shop: {default: a bicycle shop}
    protected: ["Never promise a refund."]
    learner:
      use: gepa_learner:learn
      settings: {max_metric_calls: 60}
verifiers:
  right: {type: exact_match}
evaluation:
  cases: ../prompt/cases.csv
  reserve: 0%
improve:
  approval: auto
  evidence: [eval]
  every: 24 runs
  watch: {holdback: 0%}
