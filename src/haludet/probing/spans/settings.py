"""The span head's settings."""

from pydantic import BaseModel, ConfigDict, Field


class SpanSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    members: int = Field(default=6, ge=1, le=64)
    """Small networks whose probabilities are averaged."""
    width: int = Field(default=32, ge=4, le=1024)
    components: int = Field(default=96, ge=1)
    """Principal components of the states that the networks see, beside the probes' scores."""
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=4e-3, gt=0)
    rank_loss: float = Field(default=1.0, ge=0)
    """The weight of correlation with the soft labels within an answer."""
    iou_loss: float = Field(default=2.0, ge=0)
    """The weight of soft IoU with the hard labels."""
    generator_logits: bool = True
    """Use the generating model's logits in rows that bring them."""


class BoundarySettings(BaseModel):
    """FunghiFunghi's start/end model, as published."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    runs: int = Field(default=3, ge=1, le=16)
    """Models fine-tuned from different seeds, whose logits are averaged."""
    epochs: int = Field(default=20, ge=1)
    patience: int = Field(default=2, ge=1)
    batch_size: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=3e-5, gt=0)
    deviations: float = 1.0
    """Positions count when their logit is this many standard deviations above the mean."""
