"""How a victim is trained. This loads no torch, so that `--help` is quick."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from gym_crack.autoencoder.config import Decibels
from gym_crack.core.settings import Checked, Count, Keywords, build, choice

Share = Annotated[float, Interval(ge=0, le=1)]


@dataclass(frozen=True)
class VictimRecipe(Checked):
    """The settings of `gym-crack train-victim` that concern the training, not the link."""

    steps: Count = 20_000
    """Gradient steps."""
    batch_size: Annotated[int, Interval(ge=32, le=2**16)] = 512
    """Symbols in a step."""
    init_from: str | None = None
    """Begin with the weights of this shipped victim or folder. Its link is then the default for every link flag."""
    dataset_symbols: Count | None = None
    """Go over this many fixed symbols and channels again and again. None draws fresh ones."""
    channel_reuse: Count = 4
    """Steps for which fresh channels are kept, with new messages and noise; drawing them costs half a step."""
    loss: Literal["cross-entropy", "binary-cross-entropy"] = "cross-entropy"
    """The loss on the decoder's output."""
    train_snr_db: Decibels = 6.0
    """The SNR of the training symbols."""
    scatter_jitter: Annotated[float, Interval(ge=0, le=2)] = 0.4
    """Each link's scattered part is scaled by exp(this times a standard normal), so that the rare channels that
    cause the last errors are common in training."""
    erased_target: Share | None = 0.82
    """Keeps the decoder listening. It also decodes some signals with an unrelated cascaded channel, and the weight
    of that loss rises while its erased error rate is below this. None switches that off."""
    swapped_target: Share | None = 0.23
    """Keeps the decoder from following the leak. It also decodes some signals with the cascaded channel of another
    message on the same fading, and the weight of that loss rises while the swapped error rate is above this.
    None switches that off."""
    learning_rate: Annotated[float, Interval(ge=0, le=2)] = 3e-3
    """AdamW's greatest learning rate."""
    anneal: bool = True
    """Warm the learning rate up, hold it, and lower it to zero over the second half."""
    weight_decay: Annotated[float, Interval(ge=0, le=2)] = 0.05
    """AdamW's weight decay."""
    adversarial_psr_db: Decibels | None = None
    """Adversarial training: part of each batch meets universal perturbations of this budget, learned alongside."""
    adversarial_channels: Literal["both", "ideal"] = "both"
    """The attack channels over which those perturbations arrive."""
    test_symbols: Count = 2_000_000
    """Symbols behind the reported clean error rate; the other rates take fewer."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset_symbols is not None and self.dataset_symbols < self.batch_size:
            raise ValueError(f"dataset_symbols={self.dataset_symbols} must be at least batch_size={self.batch_size}.")
        if self.adversarial_channels != "both" and self.adversarial_psr_db is None:
            raise ValueError("adversarial_channels has no effect without adversarial_psr_db.")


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
    swapped_target=None,
    learning_rate=1e-3,
    anneal=False,
    weight_decay=0.0,
)
COHERENT_VICTIM = VictimRecipe(
    steps=8000,
    train_snr_db=2.0,
    learning_rate=6e-3,
    weight_decay=0.01,
    scatter_jitter=0.0,
    erased_target=None,
    swapped_target=None,
)


def victim_recipe(preset: str, link: str) -> VictimRecipe:
    """The recipe of a preset, `tuned` or `paper`, for this kind of link."""
    if choice("preset", preset, ("tuned", "paper")) == "paper":
        return PAPER_VICTIM
    return COHERENT_VICTIM if link == "coherent" else VictimRecipe()


def stored_recipe(stored: Keywords) -> VictimRecipe:
    """The recipe in a victim's `config.json`. A setting that it lacks did not exist yet, and so was off."""
    channels = "both" if stored.get("adversarial_psr_db") is None else "ideal"
    return build(VictimRecipe, {"swapped_target": None, "adversarial_channels": channels, **stored})
