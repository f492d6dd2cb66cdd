# servedby serve --config proxy/servedby.example.yaml
# Every key is optional. Values shown are the defaults; docs/reference/config.md has all.

language: en    # or zh
listen: 127.0.0.1:8080
admin: 127.0.0.1:9464

# Hosts to observe besides the built-in providers.
watch:
  # - relay.example.com
  # - localhost:11434

models:
  aliases: # What a deployment's name stands for.
    # prod: gpt-5
  allow: # Substitutes that are fine.
    # claude-opus-*: [claude-sonnet-5]
  expect: # What a client should be asking for.
    # - {model: gpt-6-astra, client: codex}

probes:
  enabled: false # The same as --probe.
  borrow_keys: true
  budget: # For each UTC day.
    target_usd: 1
    total_usd: 5
    target_tokens: 200000
    total_tokens: 1000000
  activity: 30m # How often the cheap probes run while an app is active.
  words:
    every: 6h
  canary:
    every: 24h

# Probed even while no app uses them.
targets:
  # - base_url: https://api.openai.com/v1
  #   model: gpt-4.1-mini
  #   api_key_env: OPENAI_API_KEY
  #   trusted: true # Compare relays of this model with it.

# What incidents set off; docs/actions.md has more.
halt_on_mismatch: false
notify:
  # - {to: slack, url: {env: SLACK_WEBHOOK_URL}}

# US dollars for a million tokens, where the list price is unknown or not yours.
prices:
  # my-deployment: {input: 0.40, output: 1.60, cached_input: 0.10}
