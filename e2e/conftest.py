import pytest

from e2e.harness import Bench


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=("emulator", "npu"),
        default="emulator",
        help="where the e2e tests run; with npu, tests for the other device are skipped",
    )


@pytest.fixture
def bench(request, tmp_path):
    return Bench(request.config.getoption("--device", "emulator"), tmp_path)


@pytest.fixture(params=["npu1", "npu2"])
def target(request):
    return request.param
