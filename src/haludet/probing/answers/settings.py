"""The answer head's settings. The defaults are the `default` recipe's."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LearnerName = Literal["forest", "boosting", "xgboost", "lightgbm", "logistic", "svm", "mlp"]


class NetworkSettings(BaseModel):
    """MultiHaluDet's network over the layer trajectory."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(default=16, ge=8, le=4096)
    layers: int = Field(default=1, ge=0, le=64)
    heads: int = Field(default=2, ge=1)
    scales: tuple[Literal[1, 2, 4, 8, 16], ...] = (1, 2, 4, 8)
    """Empty leaves out multi-scale attention, and pools by a plain average."""
    trajectory: bool = True
    """False shows the network the last layer only."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    epochs: int = Field(default=8, ge=1)
    warmup_epochs: int = Field(default=1, ge=0)
    patience: int = Field(default=4, ge=1)
    """Epochs without a better validation AUROC before training stops."""
    batch_size: int = Field(default=128, ge=2)
    learning_rate: float = Field(default=4e-3, gt=0)
    weight_decay: float = Field(default=6e-5, ge=0)
    mixing: float = Field(default=2 / 3, ge=0, le=1)
    """The share of batches that are mixed, half by Mixup and half by CutMix."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"a width of {self.width} can't be split into {self.heads} heads")
        return self


class AnswerSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    network: NetworkSettings | None = NetworkSettings()
    embeddings: bool = False
    """The learners see the network's embedding, as in the paper, and not just its score."""
    out_of_fold: bool = True
    """False gives the learners embeddings of rows that the network trained on: an ablation."""
    probes: bool = True
    """Linear probes on pooled answer-token states."""
    token_probes: bool = True
    """Linear probes on single tokens, so that one wrong word counts in a long answer."""
    log_probabilities: bool = True
    alignment: bool = True
    """How the answer's tokens and words match the question and the context."""
    learners: tuple[LearnerName, ...] = Field(default=("logistic", "mlp"), min_length=1)
    published_sizes: bool = False
    """The paper's learner settings, in place of ones that suit a few dozen inputs."""

    @model_validator(mode="after")
    def _has_inputs(self) -> Self:
        parts = (
            self.network,
            self.probes,
            self.token_probes,
            self.log_probabilities,
            self.alignment,
        )
        if not any(parts):
            raise ValueError("the answer head has every input switched off")
        return self
