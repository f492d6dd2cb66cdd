"""Wires the two processes together and keeps them running.

The proxy process runs mitmproxy with our addons (`server`, or `plugin` inside a stock mitmdump).
Its `supervisor` feeds the worker process (`worker_process`) through a pipe (`messages`).
"""
