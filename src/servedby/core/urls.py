"""Addresses as we show and compare them."""

import ipaddress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{_bracketed(self.host)}:{self.port}"

    @classmethod
    @lru_cache(maxsize=128)  # As `urlsplit` does, which then spends most of its time on the port.
    def of_url(cls, url: str) -> "Address":
        parts = urlsplit(url)
        return cls(parts.hostname or "", parts.port or DEFAULT_PORTS.get(parts.scheme, 443))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def label(self) -> str:
        """The host, with its port unless that is a usual one."""
        return _bracketed(self.host) if self.port in DEFAULT_PORTS.values() else str(self)

    @property
    def local_url(self) -> str:
        """Where a program on this machine reaches a server that listens here."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{Address(host, self.port)}"


def with_query(url: str, query: str) -> str:
    """Add the parameters that the URL, or the path, does not have."""
    present = dict(parse_qsl(url.partition("?")[2], keep_blank_values=True))
    added = [pair for pair in query.split("&") if pair and pair.partition("=")[0] not in present]
    return url + ("&" if "?" in url else "?") + "&".join(added) if added else url


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
