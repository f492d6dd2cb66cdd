"""What one exchange may cost us. Past a limit it still passes, and is marked as not analysed.

`docs/safety.md` lists these with the others.
"""

MAX_BODY_BYTES = 64 * 2**20
MAX_CHUNKS = 1_000_000
MAX_PIECES = 1_000_000
MAX_STRINGS = 4_000_000
MAX_TARGETS = 20_000
MAX_ENTRY_BYTES = 256 * 2**20
"""Of a recording. It holds a request and its response, perhaps in base64."""


def is_too_large(content: bytes) -> bool:
    """Parsed, each object, list and line takes a hundred times the byte that starts it."""
    if len(content) <= MAX_PIECES:
        return False
    lines = max(content.count(b"\n"), content.count(b"\r"))
    pieces = content.count(b"{") + content.count(b"[") + lines
    strings = content.count(b'"') // 2
    return len(content) > MAX_BODY_BYTES or pieces > MAX_PIECES or strings > MAX_STRINGS
