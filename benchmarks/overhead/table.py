"""Prints the medians, and holds servedby to its floors."""

from statistics import median

REQUEST, CHUNK = "CPU per request, ms", "CPU per streamed chunk, µs"
LEARNING = "The same while a drift baseline is learning, ms"
SAMPLED = "The same once it is learnt, while drift samples, ms"
AGENT = "CPU per 1 MB request that extends the one before, ms"
LATENCY, FIRST = "Added median latency, ms", "Added time to first token, ms"
P99_AT_80, DISTURBED_AT_80 = "p99 token delay at 80 streams, ms", "At 80 while disturbed, ms"
P99, DISTURBED = "p99 token delay at 250 streams, ms", "At 250 while disturbed, ms"
MEMORY = "Memory, MB"
US = "servedby"

# Our figure, whose figure it is divided by, the floor, and the aim.
TARGETS = [
    (REQUEST, ("mitmdump", REQUEST), 0.73, 0.5),
    (CHUNK, ("mitmdump", CHUNK), 0.83, 0.6),
    (AGENT, ("mitmdump", AGENT), 1.1, 0.5),
    (DISTURBED_AT_80, (US, P99_AT_80), 2, 1.1),
    (LEARNING, ("mitmdump", REQUEST), 1.1, 0.8),
    (MEMORY, None, 257, 150),
    (LATENCY, ("mitmdump", LATENCY), 1.1, None),
    (FIRST, ("mitmdump", FIRST), 1.1, None),
    (P99, ("mitmdump", P99), 1.25, None),
    (DISTURBED, (US, P99), 2, None),
    (REQUEST, ("LiteLLM", REQUEST), 1 / 5, None),
    (CHUNK, ("LiteLLM", CHUNK), 1 / 2, None),
    (LATENCY, ("LiteLLM", LATENCY), 1 / 8, None),
    (FIRST, ("LiteLLM", FIRST), 1 / 8, None),
    (MEMORY, ("LiteLLM", MEMORY), 0.6, None),
]


def show(samples, names):
    print(f"| Median | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    for title, by_name in samples.items():
        values = (median(by_name.get(name) or [0]) for name in names)
        print(f"| {title} | {' | '.join(f'{float(f"{v:.3g}"):g}' if v else '' for v in values)} |")


def holds_its_floors(samples):
    """Each ratio is taken within a turn, since the machine's speed drifts between them."""
    print("\n| Work | Over | Median | Range | Floor | Aim |\n|---|---|---|---|---|---|")
    holds = True
    for title, over, floor, aim in TARGETS:
        values = samples[title][US]
        if over:
            name, other_title = over
            values = [a / b for a, b in zip(values, samples[other_title][name], strict=True)]
        value, spread = median(values), f"{min(values):.3g} to {max(values):.3g}"
        whose = "" if not over else "undisturbed" if over[0] == US else over[0]
        limits = (f"{x:.3g}{' MISSED' * (value > x)}" if x else "" for x in (floor, aim))
        cells = (title.rpartition(",")[0], whose, f"{value:.3g}", spread, *limits)
        print(f"| {' | '.join(cells)} |")
        holds &= value <= floor
    return holds
