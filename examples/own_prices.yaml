console: true
prices:
  - {model: house-model, input: 0.50, output: 2} # USD per million tokens
discounts:
  - {provider: openai, percent: 20}
