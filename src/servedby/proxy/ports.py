"""Claims the addresses that we listen on, with errors that name the flag."""

import errno
import socket

from servedby.config import Config
from servedby.core.errors import SetupError
from servedby.core.urls import Address


def check_exposure(config: Config) -> None:
    for setting, login in (("listen", "proxy_login"), ("admin", "admin_token")):
        address: Address = getattr(config, setting)
        if not (address.is_loopback or config.open_access or getattr(config, login)):
            raise SetupError(
                f"--{setting} {address} is reachable from other machines. Set {login} in the "
                f"config or SERVEDBY_{login.upper()}, or add --open-access on a trusted network."
            )


def listen_on(config: Config, setting: str) -> socket.socket:
    """`setting` is `listen` or `admin`: the name of both the flag and the config key."""
    address: Address = getattr(config, setting)
    check_exposure(config)
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server(address, family=family)
    except OSError as error:
        problem = (
            f"Port {address.port} on {address.host} is already in use"
            if error.errno == errno.EADDRINUSE
            else f"Cannot listen on {address}: {error.strerror}"
        )
        raise SetupError(f"{problem}. Choose another with --{setting} HOST:PORT.") from None


def bound_address(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])
