import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def one_thread():
    """As in a fit's worker. Threads that spin beside another test's make these tests four times as slow."""
    with threadpool_limits(1):
        yield
