"""To import one of mitmproxy's addons imports all of them, with Flask and an LDAP client.

This is no line of the registry, since it must come before mitmproxy is imported. It cannot misfit:
whoever wants more of the package than a submodule gets all of it, as before.
"""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

_PACKAGE = "mitmproxy.addons"


def load_addons_on_demand() -> None:
    if _PACKAGE in sys.modules or not (spec := find_spec(_PACKAGE)):
        return
    package = sys.modules[_PACKAGE] = module_from_spec(spec)

    def load_all(name: str) -> Any:
        if name.startswith("__") or find_spec(f"{_PACKAGE}.{name}") or not spec.loader:
            raise AttributeError(name)
        del package.__getattr__
        spec.loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = load_all
    vars(sys.modules["mitmproxy"])["addons"] = package
