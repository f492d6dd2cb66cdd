"""Dictionaries that keep only what was used last. They stay plain, so that they store as JSON."""


def remember[K, V](recent: dict[K, V], key: K, value: V, limit: int) -> V:
    recent.pop(key, None)
    recent[key] = value
    while len(recent) > limit:
        del recent[next(iter(recent))]
    return value
