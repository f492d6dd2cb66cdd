from contextlib import closing

import pytest

from servedby.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, installation):
    """The installation's commands use it too."""
    installation.data_dir.mkdir()
    place = installation.data_dir / "servedby.db"
    if request.param == "postgresql":
        place = request.getfixturevalue("postgres").new_database()
        installation.configure({"database": place})
    with closing(Store(place)) as store:
        yield store
