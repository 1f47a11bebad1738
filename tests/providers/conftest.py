import pytest

from tests.fakes.providers import serving


@pytest.fixture
def provider():
    with serving() as served:
        yield served
