"""The settings of the `claims` recipe."""

from pydantic import BaseModel, ConfigDict, Field


class TuningSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    layers: int | None = Field(default=None, ge=1)
    """How many of the upper layers learn. By default all on a CUDA GPU, and three elsewhere."""
    rank: int = Field(default=16, ge=1)
    """Of the low-rank change to each weight matrix. Continuing from a detector keeps its rank."""
    epochs: float = Field(default=3, gt=0)
    learning_rate: float = Field(default=4e-4, gt=0)
    batch_tokens: int | None = Field(default=None, ge=1)
    """By default a hundredth of an epoch, from 768 to 8,192."""
    screen: str | None = None
    """A smaller encoder. It learns the same claims, and then clears the plain ones by itself."""
    teacher: str | None = None
    """A detector whose chances soften the labels of English claims, such as `english-large`."""
    development_share: float = Field(default=0.2, gt=0, lt=1)
    """The share of questions that set the thresholds, and are not learned from."""
