import dask
import pytest

from tests.dask.clusters import running_cluster


@pytest.fixture(scope="module")
def client():
    """Two worker processes, which all of a module's tests share."""
    with running_cluster() as client:
        yield client


@pytest.fixture
def in_this_process():
    """For the many variants of an estimator: the same tasks, without a cluster's delays."""
    with dask.config.set(scheduler="synchronous"):
        yield
