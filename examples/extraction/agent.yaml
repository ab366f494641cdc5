agent: expenses
entrypoint: expenses:handle   # the agent's own code, which an executor also runs to screen drafts
objective:
  success_criteria: Every field is what the bookkeeper would have entered.
  optimize_for: right
strategies:
  system:
    kind: prompt
    content: |
      Extract the merchant, the amount and the currency from the expense note, as JSON.
    examples_from_runs: true
    learner:
      use: analyst
      settings: {candidates: 2, rounds: 1, development_runs: 8, max_tokens: 200}
verifiers:
  right: {type: exact_match}
evaluation:
  reserve: 50%
improve:
  approval: auto
  evidence: [eval]
  watch: {holdback: 0%}
execution:
  concurrency: 1
