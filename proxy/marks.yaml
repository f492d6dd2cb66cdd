# Wire marks: what one vendor or serving engine puts in a response, and others do not. Under the
# name of a model that their owner cannot serve, they show that something else answered.
#
# What a format demands, or what a gateway adds to every model's answers, is no mark. So `call_`
# ids, `reasoning_content`, `cache_read_input_tokens`, Azure's filter results and the headers of
# Bedrock and Vertex are not here.
#
# An owner has
#   name, marks
#   serves      the vendors whose closed models may honestly come with its marks
#   owned_by    what it calls itself in a model list, if it is an engine of open weights
# A mark has
#   in          field, header, id, tool_call_id, signature, error or text
#   name        of the header, or the field's path. Without a test, it is enough that it is there.
#   like        a regular expression to find in the value
#   positive    the value is a number above zero. Gateways fill fields that they lack with zeros.
#   weight      a response accuses once one owner's marks add up to 2, which is the default.
#               A response id never weighs more than 1, and a mark of 0 is only told with others.
#   also        more vendors whose answers have this one mark
#   not_in      the dialects in which it is only the format
#   of_model    it comes from a closed model itself, and so accuses an open model's name too
#
# Unless a comment names another source, a mark was seen in recordings of its owner's responses.

- name: llama.cpp
  owned_by: [llamacpp]
  marks:
    - {in: header, name: server, like: '^llama\.cpp'}
    - {in: field, name: timings.predicted_n, positive: true}
    - {in: field, name: system_fingerprint, like: '^b\d{1,6}-[0-9a-f]{7,12}$'}
    - {in: error, like: exceed_context_size_error}
    - {in: error, like: "image input is not supported - hint"}

- name: vLLM
  owned_by: [vllm]
  marks:
    - {in: field, name: system_fingerprint, like: '^vllm-\d[\w.+-]*'}
    - {in: tool_call_id, like: '^chatcmpl-tool-(?=[0-9a-f]{16})'}
    - {in: field, name: kv_transfer_params, weight: 1}
    - {in: field, name: prompt_logprobs, weight: 1}
    - {in: field, name: choices.stop_reason, weight: 1}

# From responses and model lists that its users have published.
- name: SGLang
  owned_by: [sglang]
  marks:
    - {in: field, name: choices.matched_stop, positive: true}
    - {in: field, name: choices.matched_stop, weight: 1}
    - {in: field, name: metadata.weight_version, weight: 1}

# The error and the `sha` form are from responses that its users have published.
- name: Text Generation Inference
  marks:
    - {in: field, name: system_fingerprint, like: '^\d+\.\d+\.\d+(-dev\d+)?-(native|sha-[0-9a-f]{7})$'}
    - {in: error, like: '`inputs` tokens \+ `max_new_tokens` must be'}

# Its cloud has offered Gemini. Its own API's fields are a format, which gateways speak too.
- name: Ollama
  serves: [google]
  marks:
    - {in: field, name: system_fingerprint, like: ^fp_ollama$}

# The header and the tokens are from its users' reports. Some gateways give every model its two
# usage fields, so they do not accuse alone.
- name: DeepSeek
  marks:
    - {in: field, name: usage.prompt_cache_hit_tokens, weight: 0}
    - {in: field, name: usage.prompt_cache_miss_tokens, positive: true, weight: 1}
    - {in: field, name: system_fingerprint, like: '^([\w.-]{0,60}[_-])?fp8([_-][\w.-]*)?$'}
    - {in: header, name: x-ds-trace-id}
    - {in: tool_call_id, like: '^call_\d\d_(?=[A-Za-z0-9]{24}$)'}
    - {in: id, like: '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$', weight: 1, also: [xai]}
    - {in: text, like: '</?｜(DSML|(begin|end)▁of▁sentence|tool▁calls?▁(begin|end))｜>?'}

- name: Kimi
  marks:
    - {in: tool_call_id, like: '^functions\.(?=[\w.-]+:\d+$)'}
    - {in: text, like: '<\|tool_calls?(_section)?_(begin|end)\|>'} # From its chat template.

- name: Alibaba Cloud
  marks:
    - {in: error, like: 'InternalError\.Algo\.InvalidParameter'}

- name: Z.ai
  marks:
    - {in: tool_call_id, like: '^call_-(?=\d{18,19}$)'}
    - {in: text, like: '<\|observation\|>|</?arg_(key|value)>'} # From GLM's chat template.

- name: Mistral
  marks:
    - {in: header, name: mistral-correlation-id} # Its own clients read it.
    - {in: field, name: usage.num_cached_tokens, weight: 1}
    - {in: field, name: usage.prompt_audio_seconds, weight: 1}
    - {in: tool_call_id, like: '^(?=.*[A-Z])[A-Za-z0-9]{9}$', weight: 1}

- name: Groq
  marks:
    - {in: field, name: x_groq.id}
    - {in: header, name: x-groq-region}
    - {in: field, name: usage.queue_time, positive: true, weight: 1}
    - {in: field, name: usage.prompt_time, positive: true, weight: 1}

- name: Cerebras
  marks:
    - {in: field, name: time_info.prompt_time, positive: true}

# Special tokens, from the models' chat templates. Models that are built on these share them, so
# they say nothing under an open model's name. OpenAI made ChatML, and uses it too.
- name: ChatML (Qwen, SmolLM)
  serves: [openai]
  marks:
    - {in: text, like: '<\|im_(start|end)\|>'}

- name: Llama
  marks:
    - {in: text, like: '<\|(eot_id|eom_id|(start|end)_header_id|python_tag)\|>'}

- name: Gemma
  serves: [google]
  marks:
    - {in: text, like: '<(start|end)_of_turn>'}

- name: gpt-oss
  serves: [openai]
  marks:
    - {in: text, like: '<\|(channel|constrain)\|>'}

- name: MiniMax
  marks:
    - {in: text, like: '</?minimax:tool_call>'}

- name: Anthropic
  serves: [anthropic]
  marks:
    - in: tool_call_id
      like: '^toolu_(bdrk|vrtx)_(?=01[A-Za-z0-9]{22}$)'
      of_model: true
    - in: tool_call_id
      like: '^toolu_(?=01[A-Za-z0-9]{22}$)'
      not_in: [anthropic]
      of_model: true
    # A gateway may say this of any model that it reaches in Anthropic's format.
    - {in: field, name: choices.message.reasoning_details.format, like: ^anthropic-claude-v1$}
    - {in: header, name: anthropic-ratelimit-input-tokens-limit, weight: 1, not_in: [anthropic]}
    - {in: id, like: '^msg_(bdrk_|vrtx_)?01[A-Za-z0-9]{22}$', weight: 1, not_in: [anthropic]}

- name: Gemini
  serves: [google]
  marks:
    - {in: header, name: x-gemini-service-tier}
    - in: field
      name: choices.message.extra_content.google.thought_signature
      like: '^(?=[\w+/-]{60})'
      of_model: true
    - in: field
      name: choices.message.tool_calls.extra_content.google.thought_signature
      like: '^(?=[\w+/-]{60})'
      of_model: true
    # LiteLLM and others carry the signature in the id.
    - {in: tool_call_id, like: '__thought__(?=[\w+/-]{60})', of_model: true}

# Everyone copies its format, so none of these accuses alone. Azure also serves Grok.
- name: OpenAI
  serves: [openai]
  marks:
    - {in: header, name: openai-processing-ms, weight: 1}
    - {in: field, name: obfuscation, weight: 1, also: [xai], not_in: [openai-responses]}
    - {in: signature, like: ^gAAAAA, weight: 1}

- name: xAI
  serves: [xai]
  marks:
    - {in: field, name: usage.cost_in_usd_ticks, positive: true}
    - {in: field, name: usage.num_sources_used, weight: 0}
