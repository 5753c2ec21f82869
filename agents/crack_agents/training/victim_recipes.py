"""How a victim is trained. This loads no torch, so that `--help` is quick."""

from dataclasses import dataclass
from typing import Literal

from gym_crack.core.settings import Checked, choice, integer, number


@dataclass(frozen=True)
class VictimRecipe(Checked):
    steps: int = 48_000
    """Gradient steps."""
    batch_size: int = 512
    """Symbols in a step."""
    dataset_symbols: int | None = None
    """Go over this many fixed symbols and channels again and again. None draws fresh ones."""
    channel_reuse: int = 4
    """Steps for which fresh channels are kept, with new messages and noise; drawing them is a third of a step."""
    loss: Literal["cross-entropy", "binary-cross-entropy"] = "cross-entropy"
    train_snr_db: float = 6.0
    scatter_jitter: float = 0.4
    """Each link's scattered part is scaled by exp(this times a standard normal), so that the rare channels that
    cause the last errors are common in training."""
    erased_target: float | None = 0.82
    """Keeps the decoder listening. It also decodes some symbols with another symbol's cascaded channel, and the
    weight of that loss rises while its erased error rate is below this. None switches that off."""
    learning_rate: float = 3e-3
    anneal: bool = True
    """Warm the learning rate up, hold it, and lower it to zero over the second half."""
    weight_decay: float = 0.05
    adversarial_psr_db: float | None = None
    """Adversarial training: half of each batch meets universal perturbations of this budget, learned alongside."""
    test_symbols: int = 2_000_000
    """Symbols behind the reported error rate; the erased and probe rates take fewer."""

    def __post_init__(self) -> None:
        self._check(integer, "steps channel_reuse test_symbols", 1)
        self._check(integer, "batch_size", 32, 2**16)
        if self.dataset_symbols is not None:
            self._check(integer, "dataset_symbols", self.batch_size)
        self._check(choice, "loss", ("cross-entropy", "binary-cross-entropy"))
        self._check(number, "train_snr_db", -100, 100)
        self._check(number, "scatter_jitter learning_rate weight_decay", 0, 2)
        if self.erased_target is not None:
            self._check(number, "erased_target", 0, 1)
        if self.adversarial_psr_db is not None:
            self._check(number, "adversarial_psr_db", -100, 100)


# 100,000 symbols for 1000 epochs, with Adam at 0.001. The paper gives no batch size.
PAPER_VICTIM = VictimRecipe(
    steps=200_000,
    batch_size=500,
    dataset_symbols=100_000,
    channel_reuse=1,
    loss="binary-cross-entropy",
    train_snr_db=15.0,
    scatter_jitter=0.0,
    erased_target=None,
    learning_rate=1e-3,
    anneal=False,
    weight_decay=0.0,
)
COHERENT_VICTIM = VictimRecipe(
    steps=12_000, train_snr_db=2.0, learning_rate=6e-3, weight_decay=0.01, scatter_jitter=0.0, erased_target=None
)


def victim_recipe(preset: str, link: str) -> VictimRecipe:
    if choice("preset", preset, ("tuned", "paper")) == "paper":
        return PAPER_VICTIM
    return COHERENT_VICTIM if link == "coherent" else VictimRecipe()
