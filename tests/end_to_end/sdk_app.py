"""An app that knows nothing of servedby. It prints a line for each answer or streamed event."""

import anthropic
import openai

MESSAGES = [{"role": "user", "content": "Hello"}]
gpt, claude = openai.OpenAI(), anthropic.Anthropic()

calls = [
    lambda **more: gpt.chat.completions.create(model="gpt-4o", messages=MESSAGES, **more),
    lambda **more: gpt.responses.create(model="gpt-4o", input="Hello", **more),
    lambda **more: claude.messages.create(
        model="claude-sonnet-5", messages=MESSAGES, max_tokens=9, **more
    ),
]
for call in calls:
    print("answer", call().model, flush=True)
    for _ in call(stream=True):
        print("event", flush=True)
