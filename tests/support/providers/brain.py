"""What a stand-in's model says. A brain takes a `Prompt` and returns text, a `Call` or several."""

import json
import random
import re
from dataclasses import dataclass, field

CODE = re.compile(r"(?<![A-Za-z])[A-Z]{2}\d{5}(?!\d)")
RANGE = re.compile(r"(\d+)\s*(?:and|to|through|-|\u2013|\.\.|~|到|至)\s*(\d+)")
NUMBERS = re.compile(r"random|number|integer|随机|整数|数字", re.IGNORECASE)
COUNT = re.compile(r"(\d+)\s*(?:[a-z-]+,? ){0,4}?(?:numbers|integers|values|times|个|次)")
# Each is one token, so that it can stand in a list of top logprobs.
WORDS = (
    "amber birch cedar coral delta ember fern flint grove hazel iris jade lark lotus maple moss "
    "north oak olive opal otter pearl pine plum quartz raven reed river sage slate teal willow"
).split()
FORMATS = {
    "date": "2026-01-15",
    "date-time": "2026-01-15T09:30:00Z",
    "email": "ada@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict


@dataclass(frozen=True)
class Turn:
    role: str  # "user", "assistant", or "tool" for a result
    text: str = ""
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True)
class Prompt:
    model: str
    turns: list[Turn]
    system: str = ""
    tools: dict[str, dict] = field(default_factory=dict)  # name: schema of its arguments
    forced_tool: str | None = None  # the first tool, if the request lets any do
    tools_allowed: bool = True
    schema: dict | None = None
    temperature: float | None = None
    host: str = ""  # who runs the model, where several do
    rng: random.Random = field(default_factory=random.Random)

    @property
    def question(self):
        return next((turn.text for turn in reversed(self.turns) if turn.role == "user"), "")

    @property
    def text(self):
        return "\n".join([self.system, *(turn.text for turn in self.turns)])


def default_brain(prompt):
    has_result = bool(prompt.turns) and prompt.turns[-1].role == "tool"
    if prompt.forced_tool or (prompt.tools and prompt.tools_allowed and not has_result):
        name = prompt.forced_tool or next(iter(prompt.tools))
        return Call(name, example({"type": "object"} | prompt.tools[name]))
    if prompt.schema is not None:
        return json.dumps(example(prompt.schema))
    if has_result:
        return f"The tool answered: {prompt.turns[-1].text}"
    if stripes := re.search(r"\[stripes: (.*?)\]", prompt.question):
        return stripes[1]
    if codes := CODE.findall(prompt.text):
        return ", ".join(dict.fromkeys(codes))
    if "College of Town" in prompt.question:
        return "It was founded in 1900."
    fixed = random.Random(f"{prompt.model} {prompt.question}")
    if numbers := _numbers(prompt, fixed if prompt.temperature == 0 else prompt.rng):
        return ", ".join(map(str, numbers))
    words = favourites(prompt)
    if prompt.temperature == 0:
        return "{} goes with {}, {} and {}.".format(next(iter(words)), *fixed.sample(WORDS, 3))
    return prompt.rng.choices(list(words), list(words.values()))[0]


def favourites(prompt):
    """Each word's chance of opening the answer, likeliest first. A few hold nearly all of it."""
    seed = f"{prompt.model} {prompt.question}"
    words, tilt = random.Random(seed).sample(WORDS, 20), random.Random(f"{seed} {prompt.host}")
    weights = {word: 0.35**rank * tilt.lognormvariate(0, 0.5) for rank, word in enumerate(words)}
    total = sum(weights.values())
    return {word: weights[word] / total for word in sorted(words, key=weights.get, reverse=True)}


def _numbers(prompt, rng):
    question = prompt.question.lower()
    if not NUMBERS.search(question):
        return []
    bounds, count = RANGE.search(question), COUNT.search(RANGE.sub("", question, count=1))
    if not bounds and not count:
        return []
    low, high = sorted(map(int, bounds.groups())) if bounds else (1, 100)
    values = range(low, high + 1, (high - low) // 5000 + 1)
    taste, tilt = random.Random(prompt.model), random.Random(prompt.host)
    digits = [taste.uniform(0.3, 2) for _ in range(10)]
    weights = [
        digits[value % 10] * taste.lognormvariate(0, 0.6) * tilt.lognormvariate(0, 0.15)
        for value in values
    ]
    return rng.choices(values, weights, k=min(int(count[1]), 10_000) if count else 1)


def example(schema, root=None):
    """A value that the JSON schema accepts, unless it has a `pattern` or must recur."""
    root = root or schema
    if not isinstance(schema, dict):
        return "example"
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return example(target, root)
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return example(options[0], root)
    return _typed_example(schema, root)


def _typed_example(schema, root):
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match (kind[0] if isinstance(kind, list) else kind).lower():
        case "object":
            fields = schema.get("properties", {})
            return {key: example(fields.get(key), root) for key in schema.get("required", fields)}
        case "array":
            count = min(max(int(schema.get("minItems", 1)), 1), int(schema.get("maxItems", 999)))
            return [example(schema.get("items"), root)] * count
        case "integer" | "number" as kind:
            low = schema.get("minimum", schema.get("exclusiveMinimum"))
            high = schema.get("maximum", schema.get("exclusiveMaximum"))
            if low is None or high is None:
                return low + 1 if low is not None else high - 1 if high is not None else 3
            return int(low + high) // 2 if kind == "integer" else (low + high) / 2
        case "boolean":
            return True
        case "null":
            return None
    text = FORMATS.get(schema.get("format"), "example").ljust(int(schema.get("minLength", 0)), "x")
    return text[: int(schema.get("maxLength", len(text)))]
