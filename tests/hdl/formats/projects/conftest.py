import pytest
from support.projects import write_files


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files into the working directory, which is new."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("FUSESOC_CORES", raising=False)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return lambda files: write_files(folder, files)
