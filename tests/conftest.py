import shutil
import signal
from pathlib import Path

import pytest


def pytest_configure(config):
    # A script's background job starts with Ctrl-C ignored, and some tests wait for one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line(
        "markers", "unsanitized: measures or caps memory, or links a program that has no sanitizer"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("unsanitized"):
        program = Path(shutil.which("abele")).read_bytes()
        if b"__asan_init" in program or b"__tsan_init" in program:
            pytest.skip("this needs a build without sanitizers")


@pytest.fixture
def mpirun(monkeypatch):
    """The start of a command line that runs ranks on this machine, however few its cores."""
    module = Path(shutil.which("abele")).resolve().parents[1] / "lib" / "libabele_mpi.so"
    if not module.exists() or not shutil.which("mpirun"):
        pytest.skip("this Abele was built without MPI")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # Open MPI leaks.
    # Open MPI starts sooner if it looks for no network.
    settings = {"pml": "ob1", "btl": "self,vader", "btl_vader_single_copy_mechanism": "none"}
    for name, value in settings.items():
        monkeypatch.setenv(f"OMPI_MCA_{name}", value)
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
