import pytest

from scripts.generated.judge import Judge


@pytest.fixture(scope="session")
def judge():
    with Judge() as installed:
        if tuple(map(int, installed.release.split(".")[:2])) < (4, 5):
            pytest.skip("this release cannot run code without a CUDA driver")
        yield installed
