import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes under a name, in a folder with a space and an accent."""
    folder = tmp_path / "mes données"
    folder.mkdir()

    def save(name, content):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
