agent: greeter
claude: {prompt: system}
strategies:
  system: {kind: prompt, content: Greet the customer.}
