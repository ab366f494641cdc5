# yaml-language-server: $$schema=agent.schema.json
agent: $agent
entrypoint: $module:handle

# What "better" means. Only a person changes it.
objective:
  success_criteria: Each message goes to the team that can resolve it.
  optimize_for: right_team

# The parts that have versions. Edit one and apply this file, and the edit becomes a proposal.
strategies:
  system:
    kind: prompt
    content: |
      Name the team that should take the customer's message.
      billing: invoice, refund, charged
      technical: error, crash, slow
    # learner: analyst    # Has a model propose versions. It needs `improve`, and a key.

# How each run is scored. All but the objective are guardrails.
verifiers:
  right_team: {type: exact_match}    # Against a case's answer, or the feedback `expected`.
  completed: {type: status}

evaluation:
  cases: cases.csv
  min_cases: 10

# improve: {approval: manual, every: 200 runs}
