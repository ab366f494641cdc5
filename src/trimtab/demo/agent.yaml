agent: ticket-router
entrypoint: trimtab.demo.app:handle
objective:
  success_criteria: A ticket reaches the queue that can resolve it.
  optimize_for: routed_right
strategies:
  queues:
    kind: routing
    content:
      routes:
        general: {}  # The demo replaces this with the names of its data's queues.
    examples_from_runs: true
    learner: examples
verifiers:
  routed_right: {type: exact_match}
  completed: {type: status}
  latency: {type: duration, guardrail: false}
improve:
  approval: auto
  evidence: [eval]
  every: daily  # The demo does not wait a day: after each round, it asks for a lesson.
  watch: {holdback: 20%}
evaluation:
  max_cases: 2000
execution:
  concurrency: 2
