import pytest


@pytest.fixture
def folder(tmp_path):
    """Writes files, given as text or bytes by name, into one folder, and returns it."""

    def write(files):
        root = tmp_path / "documents"
        root.mkdir(exist_ok=True)
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write
