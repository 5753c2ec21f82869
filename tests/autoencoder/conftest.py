import pytest


@pytest.fixture
def quick_pgd(monkeypatch):
    """Universal PGD on a tenth of its symbols."""
    from gym_crack.autoencoder.attacks import pgd

    monkeypatch.setattr(pgd, "POOL_SYMBOLS", 2048)
    monkeypatch.setattr(pgd, "ROUNDS", ((1, 64, 20), (1 / 4, 256, 10), (1 / 64, 1024, 10)))
