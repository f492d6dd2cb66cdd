import pytest

from servedby.patches.fitting import FITTING, apply_patches


@pytest.fixture
def patched():
    """Patches this very process, for one test."""
    FITTING.undo_all()
    apply_patches(only_fixes=False)
    assert FITTING.misfits == {}
    yield FITTING
    FITTING.undo_all()
