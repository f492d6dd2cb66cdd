"""A coding agent's long session, in each dialect: every request repeats all the ones before."""

import json
from dataclasses import dataclass, field

from tests.support import wire

GEMINI_URL = "https://generativelanguage.googleapis.com/v1/models/gemini-2.5-pro:generateContent"
URLS = {
    "chat": wire.CHAT_URL,
    "anthropic": wire.MESSAGES_URL,
    "responses": wire.RESPONSES_URL,
    "gemini": GEMINI_URL,
}
MARK = {"cache_control": {"type": "ephemeral"}}


def tool(name, description):
    properties = {
        key: {"type": "string", "description": description[:120]}
        for key in ("path", "pattern", "command", "input")
    }
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    return {"name": name, "description": description, "parameters": schema}


@dataclass
class Session:
    dialect: str
    system: str
    tools: list
    task: str
    steps: list = field(default_factory=list)
    """What the model said, the path that it read, and what that held."""

    def body(self):
        return getattr(self, f"_{self.dialect}")()

    def _chat(self):
        messages = [{"role": "system", "content": self.system}]
        messages.append({"role": "user", "content": self.task})
        for n, (said, path, result) in enumerate(self.steps):
            function = {"name": "tool_0", "arguments": json.dumps({"path": path})}
            call = {"id": f"call_{n}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": f"call_{n}", "content": result})
        tools = [{"type": "function", "function": each} for each in self.tools]
        return {"model": "gpt-4o", "messages": messages, "tools": tools}

    def _anthropic(self):
        messages = [{"role": "user", "content": [{"type": "text", "text": self.task}]}]
        for n, (said, path, result) in enumerate(self.steps):
            call = {"type": "tool_use", "id": f"t{n}", "name": "tool_0", "input": {"path": path}}
            thought = {"type": "thinking", "thinking": said, "signature": "c2ln" * 40}
            answer = {"type": "tool_result", "tool_use_id": f"t{n}", "content": result}
            blocks = [thought, {"type": "text", "text": said}, call]
            messages.append({"role": "assistant", "content": blocks})
            messages.append({"role": "user", "content": [answer]})
        for message in messages[-3::2]:
            message["content"][-1] |= MARK
        return {
            "model": "claude-sonnet-4-5",
            "messages": messages,
            "system": [{"type": "text", "text": self.system, **MARK}],
            "tools": [
                {
                    "name": t["name"],
                    "description": t["description"],
                    "input_schema": t["parameters"],
                }
                for t in self.tools
            ],
            "max_tokens": 32000,
            "thinking": {"type": "enabled", "budget_tokens": 4000},
        }

    def _responses(self):
        tools = [{"type": "function", **each} for each in self.tools]
        task = [{"type": "input_text", "text": self.task}]
        items = [{"type": "additional_tools", "tools": tools}]
        items.append({"type": "message", "role": "user", "content": task})
        for n, (said, path, result) in enumerate(self.steps):
            call = {"call_id": f"c{n}", "name": "tool_0", "arguments": json.dumps({"path": path})}
            text = [{"type": "output_text", "text": said}]
            items.append({"type": "message", "role": "assistant", "content": text})
            items.append({"type": "function_call", **call})
            items.append({"type": "function_call_output", "call_id": f"c{n}", "output": result})
        return {"model": "gpt-4o", "instructions": self.system, "input": items, "store": False}

    def _gemini(self):
        contents = [{"role": "user", "parts": [{"text": self.task}]}]
        for said, path, result in self.steps:
            call = {"functionCall": {"name": "tool_0", "args": {"path": path}}}
            answer = {"functionResponse": {"name": "tool_0", "response": {"output": result}}}
            contents.append({"role": "model", "parts": [{"text": said}, call]})
            contents.append({"role": "user", "parts": [answer]})
        return {
            "systemInstruction": {"parts": [{"text": self.system}]},
            "tools": [{"functionDeclarations": self.tools}],
            "contents": contents,
        }

    def answer(self, text, tokens):
        if self.dialect == "chat":
            usage = {"prompt_tokens": tokens, "completion_tokens": len(text) // 4}
            return wire.chat_answer(text=text, usage=usage)
        if self.dialect == "gemini":
            candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
            usage = {"promptTokenCount": tokens, "candidatesTokenCount": len(text) // 4}
            return {"candidates": [candidate], "usageMetadata": usage}
        answer = wire.messages_answer if self.dialect == "anthropic" else wire.responses_answer
        return answer(text=text, usage={"input_tokens": tokens, "output_tokens": len(text) // 4})
