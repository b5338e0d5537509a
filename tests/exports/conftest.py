import pytest

from tests.exports import cases


@pytest.fixture
def awkward():
    return cases.awkward()


@pytest.fixture
def new_rows():
    return cases.new_rows()


@pytest.fixture
def trained():
    """Trains each set of options on the awkward table once."""
    return cases.trained
