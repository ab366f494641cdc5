agent: reminder
objective:
  success_criteria: The customer pays after the reminder.
  optimize_for: paid
strategies:
  message:
    kind: prompt
    content: Dear {{name}}, your invoice is overdue.
    variables:
      name: {required: true}
verifiers:
  paid: {type: feedback}
improve:
  approval: manual
  canary: {steps: [50%]}
