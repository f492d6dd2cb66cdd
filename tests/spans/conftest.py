import pytest

from tests.support.traffic import Pipeline


@pytest.fixture
def pipeline(store):
    return Pipeline(store)
