agent: prompt-router
model:
  prompt: system
  choices: [general, other]  # The demo replaces these with the names of its data's queues.
objective:
  success_criteria: A ticket reaches the queue that can resolve it.
  optimize_for: routed_right
strategies:
  system:
    kind: prompt
    content: |
      You route a support team's tickets. Read the customer's ticket, and answer with the name of the queue that should handle it.

      The queues are: {{queues}}.
    variables:
      queues: {required: true}
    learner:
      use: analyst
      # Few drafts and short replies, since a CPU writes ten tokens a second.
      settings: {runs: 100, candidates: 1, max_tokens: 200}
verifiers:
  routed_right: {type: exact_match}
improve:
  approval: auto
  evidence: [eval]
  every: daily  # The demo does not wait a day: it asks for each lesson.
  watch: {holdback: 0%}
evaluation:
  reserve: 45%
  timeout: 2h
execution:
  concurrency: 1
