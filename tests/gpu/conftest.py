import shutil
import sys
from types import ModuleType

import pytest

from skytile_edge.errors import UnavailableError
from skytile_edge.gpu.context import first_gpu
from skytile_edge.gpu.engine import tensorrt
from skytile_export import engine
from tests.export.conftest import one_core  # noqa: F401
from tests.gpu.cuda_double import Bindings, Driver, compile_for_host
from tests.gpu.tensorrt_double import VERSIONS, TensorRt
from tests.paths import lacking


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory):
    if not shutil.which("g++"):
        lacking("g++ is not installed")
    return compile_for_host(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def cuda(host_kernels, monkeypatch, tmp_path):
    """The double, in pycuda's place."""
    driver = Driver(host_kernels)
    monkeypatch.setitem(sys.modules, "pycuda", ModuleType("pycuda"))
    monkeypatch.setitem(sys.modules, "pycuda.driver", driver)
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", Bindings(driver))
    monkeypatch.setattr(engine, "compile_kernels", lambda capability: b"compiled for the host")
    return driver


@pytest.fixture
def trt(cuda, monkeypatch):
    """The double, in TensorRT's place."""
    double = TensorRt(cuda, VERSIONS[0])
    monkeypatch.setitem(sys.modules, "tensorrt", double)
    return double


@pytest.fixture(autouse=True)
def no_engine_yet(monkeypatch, tmp_path):
    monkeypatch.setenv("SKYTILE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["host", pytest.param("real", marks=pytest.mark.gpu)])
def any_cuda(request):
    if request.param == "host":
        request.getfixturevalue("cuda")
    else:
        _skip_without(first_gpu)


@pytest.fixture(
    params=[
        *(pytest.param(v, marks=pytest.mark.shared) for v in VERSIONS),
        pytest.param("real", marks=pytest.mark.gpu),
    ]
)
def any_tensorrt(request):
    if request.param == "real":
        _skip_without(first_gpu, tensorrt)
    else:
        request.getfixturevalue("trt").__init__(request.getfixturevalue("cuda"), request.param)


def _skip_without(*needs):
    try:
        for need in needs:
            need()
    except UnavailableError as error:
        pytest.skip(f"no GPU to test on: {error}")
