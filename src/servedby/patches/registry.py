"""All patches, in the order in which they are applied."""

from servedby.patches.patch import Patch

PATCHES = (
    Patch("interim_responses", "an answer that follows a 102 or 103 is lost", is_fix=True),
    Patch(
        "expect_continue",
        "an upstream cannot refuse a body before it is sent",
        is_fix=True,
        needs=("interim_responses",),
    ),
    Patch("early_answers", "a client that is refused during its upload may wait", is_fix=True),
    Patch("trailers", "a message with trailers never ends", is_fix=True),
    Patch("error_pages", "an error page can quote a key back to its client", is_fix=True),
    Patch("injected_messages", "a halt can garble a WebSocket message", is_fix=True),
    Patch(
        "uploads",
        "a large request is held until it is whole, and one that is too large is cut off by a halt",
        is_fix=True,
    ),
    Patch(
        "client_streams",
        "nothing slows down an upload, and a client past the limit on open files is not told why",
        is_fix=True,
    ),
    Patch("late_cancels", "a broken connection may stay open, and its client wait", is_fix=True),
    Patch("crashes", "an error inside mitmproxy leaves its client waiting"),
    Patch("direct_hooks", "each request takes more CPU"),
    Patch("inline_hooks", "each request takes more CPU", needs=("direct_hooks",)),
    Patch("header_index", "each request takes more CPU"),
    Patch("unchecked_fields", "each request takes more CPU"),
    Patch("spare_copies", "each request takes more CPU"),
    Patch("growing_frames", "a large WebSocket message takes more CPU"),
    Patch("tls_slices", "a connection stays as large as its largest request"),
    Patch("chunk_relay", "each streamed chunk takes more CPU", needs=("trailers",)),
    Patch("upload_relay", "a large request takes more CPU", needs=("chunk_relay",)),
    Patch("finished_exchanges", "finished exchanges wait in memory for the collector"),
    Patch("closed_connections", "streams stall while closed connections are collected"),
    Patch("joined_writes", "each request takes more CPU"),
    Patch("idle_drains", "each streamed chunk takes more CPU"),
    Patch("direct_chunks", "each streamed chunk takes more CPU", needs=("chunk_relay",)),
    Patch("closed_upstreams", "a client keeps the upstream connections that it outlives"),
    Patch("idle_connections", "idle connections are cut, and not closed, at exit"),
)
