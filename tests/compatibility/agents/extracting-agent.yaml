agent: extractor
model:
  prompt: system
  schema: {type: object, properties: {city: {type: string}}}
strategies:
  system:
    kind: prompt
    content:
      - {role: system, content: Find the city.}
      - {role: user, content: "Text: {{input}}"}
    variables: {input: {required: true}}
