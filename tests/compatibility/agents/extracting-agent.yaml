agent: extractor
model:
  prompt: system
  schema: {type: object, properties: {city: {type: string}}}
strategies:
  system: {kind: prompt, content: Find the city.}
