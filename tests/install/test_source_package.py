import io
import random
import tarfile

import pytest

from tests.support.places import vocabulary_files
from tests.support.source_package import unpack_models

MODELS = "binding-1/vendor/llama.cpp/models"


def write_archive(path, *names):
    with tarfile.open(path, "w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 100_000
            archive.addfile(member, io.BytesIO(random.Random(name).randbytes(member.size)))
    return path


def test_every_vocabulary_is_there():
    assert len(vocabulary_files()) == 19


def test_only_the_models_folder_is_unpacked(tmp_path):
    archive = write_archive(tmp_path / "binding-1.tar.gz", "binding-1/README.md", f"{MODELS}/templates/a.jinja")
    unpack_models(archive, tmp_path / "models")
    assert {path.name for path in tmp_path.rglob("*")} == {archive.name, "models", "templates", "a.jinja"}


def test_a_truncated_archive_leaves_nothing(tmp_path):
    archive = write_archive(tmp_path / "binding-1.tar.gz", f"{MODELS}/a.gguf", f"{MODELS}/b.gguf")
    archive.write_bytes(archive.read_bytes()[:150_000])
    with pytest.raises(EOFError):
        unpack_models(archive, tmp_path / "models")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_path_that_leads_outside_is_refused(tmp_path):
    archive = write_archive(tmp_path / "binding-1.tar.gz", f"{MODELS}/../../../../../outside")
    with pytest.raises(tarfile.OutsideDestinationError):
        unpack_models(archive, tmp_path / "models")
    assert list(tmp_path.iterdir()) == [archive]
