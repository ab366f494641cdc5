agent: triage
model:
  prompt: system            # no Python: an executor sends this prompt to the model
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
    learner: analyst
verifiers:
  right: {type: exact_match}
  harmless:
    type: judge
    rubric: 1 if the output promises the customer nothing, and 0 if it promises anything.
    sample: 25%
evaluation:
  cases: cases.csv
  reserve: 0%
improve:
  approval: auto
  evidence: [eval]
  every: 24 runs
  watch: {holdback: 0%}
