import pytest

from tests.models.tiny import write_tiny
from tests.support.hub import hub  # noqa: F401


@pytest.fixture
def tiny(tmp_path):
    return write_tiny(tmp_path / "Tiny modèle")


class Reports(list):
    def __call__(self, what, done, total):
        self.append((what, done, total))

    @property
    def sentences(self):
        return list(dict.fromkeys(what for what, _, _ in self))


@pytest.fixture
def reports():
    return Reports()
