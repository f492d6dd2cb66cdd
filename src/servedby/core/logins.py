"""The proxy's login, and how an app's name travels in its user name.

`proxy_login` is USER:PASSWORD. Either half may be the secret, so both are demanded and neither
names an app: that takes USER+APP. With `*:PASSWORD`, or with no login, the user name is the app.
"""

import base64
import hmac
from urllib.parse import quote, unquote

_ANY_USER = "*"
# Some clients send no login that lacks a password.
_NO_PASSWORD = "x"


def given_login(header: str) -> bytes:
    """USER:PASSWORD from a Proxy-Authorization header. Empty if it holds none."""
    scheme, _, encoded = header.strip().partition(" ")
    try:
        return base64.b64decode(encoded.strip(), validate=True) * (scheme.lower() == "basic")
    except ValueError:
        return b""


def app_in(given: bytes, login: str | None) -> str | None:
    """The app that it names, which may be empty. None if the login is wrong."""
    user, _, password = given.partition(b":")
    own_user, _, own_password = (login or "").encode().partition(b":")
    if not login:
        app = user
    elif not hmac.compare_digest(password, own_password) or b":" not in given:
        return None
    elif hmac.compare_digest(user, own_user):
        return ""
    elif _admits_any_user(login):
        app = user
    elif hmac.compare_digest(user[: len(own_user) + 1], own_user + b"+"):
        app = user[len(own_user) + 1 :]
    else:
        return None
    # Twice, since not every client undoes the escapes of a proxy's URL.
    return "" if app == own_password else unquote(unquote(app.decode(errors="replace")))


def login_for(app: str | None, login: str | None) -> str | None:
    """What a client must give to be known as that app."""
    if not app:
        return login
    # Clients disagree on how to encode other letters, and a colon would end the name.
    name = quote(app, safe="")
    if not login:
        return f"{name}:{_NO_PASSWORD}"
    user, _, password = login.partition(":")
    return f"{name}:{password}" if _admits_any_user(login) else f"{user}+{name}:{password}"


def _admits_any_user(login: str) -> bool:
    user, _, password = login.partition(":")
    return user == _ANY_USER and bool(password)
