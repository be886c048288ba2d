"""A temperature and a bias per sentiment, since δ is only as good as its probabilities."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import ModelInput
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post
from labeler.core.predictions import Calibration, Prediction
from labeler.core.scheme import SCHEME

# Each is worth some aspects, so that a small or flawless dev set moves the model only a little.
_TEMPERATURE_PENALTY = 2.0
_BIAS_PENALTY = 10.0


def calibrate(model: Gmp, dev: Sequence[ModelInput]) -> Scores:
    """Calibrate a model that has finished training, and return its scores."""
    model.network.half().float()  # rounded as it will be saved, so that the scores are its own
    posts, task = [item.post for item in dev], model.architecture.task
    model.calibration = Calibration()
    if task.judges_sentiment:
        model.calibration = fitted_calibration(posts, model.predict(dev))
    return score_posts(posts, model.predict(dev), task)


def fitted_calibration(labelled: Sequence[Post], predictions: Sequence[Prediction]) -> Calibration:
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
    return Calibration(float(exponent.detach().exp()), tuple(bias.tolist()))
