import pytest
from command import save_data, save_linear


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _good_files(_in_empty_folder):
    save_linear()
    save_data()
