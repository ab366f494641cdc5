agent: orders
objective:
  success_criteria: The answer gives the order's true state.
  optimize_for: grounded
strategies:
  system:
    kind: prompt
    content: Look the order up, and say where it is in one sentence.
verifiers:
  grounded: {type: feedback}
  tokens: {type: tokens}
