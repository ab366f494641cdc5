agent: router
model:
  provider: local
  name: org/a-model:1.7b
  prompt: system
  choices: [billing, shipping]
  max_tokens: 16
  redact: false
  daily_tokens: 500_000
strategies:
  system: {kind: prompt, content: Name the ticket's queue.}
