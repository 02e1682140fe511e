import pytest

from chatapp.folders import data_folder, written_whole


def test_a_file_is_private_and_whole_or_absent():
    path = data_folder() / "inner" / "file"
    with pytest.raises(KeyboardInterrupt), written_whole(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == []
    with written_whole(path) as partial:
        partial.write_text("whole")
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent, data_folder())] == [0o600, 0o700, 0o700]
