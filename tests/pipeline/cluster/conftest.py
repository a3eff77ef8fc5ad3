import pytest

from support.command import lookonce_here
from support.nodes import Cluster


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def built_spotter(spotter, tmp_path_factory):
    """Keywords for `spotter` as an ONNX file, which saves a coordinator from loading PyTorch."""
    path = tmp_path_factory.mktemp("built") / "spotter.onnx"
    lookonce_here("build", **spotter, out=path)
    return {**spotter, "model": path}
