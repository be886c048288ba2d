"""A temperature and a bias per sentiment, since δ is only as good as its probabilities."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import ModelInput
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.scheme import SCHEME

# Each is worth some aspects, so that a small or flawless dev set moves the model only a little.
_TEMPERATURE_PENALTY = 2.0
_BIAS_PENALTY = 10.0


def calibrate(folder: Path, dev: Sequence[ModelInput], device: str) -> Scores:
    """Calibrate a saved model in place, and return its scores."""
    model = Gmp.load(folder, device)
    posts = [item.post for item in dev]
    design = model.network.architecture = model.architecture.uncalibrated()
    if design.task.judges_sentiment:
        temperature, bias = fitted_calibration(posts, model.predict(dev))
        changes = {"temperature": temperature, "sentiment_bias": bias}
        model.network.architecture = design.model_copy(update=changes)
        model.architecture.write(folder)
    return score_posts(posts, model.predict(dev), design.task)


def fitted_calibration(
    labelled: Sequence[Post], predictions: Sequence[Prediction]
) -> tuple[float, tuple[float, ...]]:
    """The temperature and biases with the best likelihood on the spans that were found."""
    chances, wanted = [], []
    for post, prediction in zip(labelled, predictions, strict=True):
        true = {each.span: each.sentiment for each in post.aspects or ()}
        for aspect in prediction.aspects:
            if aspect.probabilities and (sentiment := true.get(aspect.span)):
                chances.append([aspect.probabilities[each] for each in SCHEME.labels])
                wanted.append(SCHEME.labels.index(sentiment))
    logits = torch.tensor(chances).reshape(-1, len(SCHEME.labels)).clamp(min=1e-30).log()
    answers = torch.tensor(wanted, dtype=torch.long)
    exponent = torch.zeros((), requires_grad=True)
    bias = torch.zeros(len(SCHEME.labels), requires_grad=True)

    def loss() -> torch.Tensor:
        return (
            functional.cross_entropy(logits / exponent.exp() + bias, answers, reduction="sum")
            + _TEMPERATURE_PENALTY * exponent.square()
            + _BIAS_PENALTY * bias.square().sum()
        )

    minimise(loss, [exponent, bias])
    return float(exponent.detach().exp()), tuple(bias.tolist())
