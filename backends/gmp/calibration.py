"""The last step of a retrain: choosing int8 or float, and fitting a temperature and a bias per
sentiment, since δ is only as good as its probabilities."""

import logging
from collections.abc import Sequence

import torch
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.gmp.fast import FastGmp
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import ModelInput
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post
from labeler.core.predictions import Calibration, Prediction
from labeler.core.scheme import SCHEME

logger = logging.getLogger(__name__)

_CHECKED_POSTS = 300
_INT8_NOISE = 1.0
"""Points of F1 or accuracy. Rounding tips a few near ties either way, which is no loss."""

# Each is worth some aspects, so that a small or flawless dev set moves the model only a little.
_TEMPERATURE_PENALTY = 2.0
_BIAS_PENALTY = 10.0


def calibrate(
    model: Gmp, dev: Sequence[ModelInput], labelled: Sequence[ModelInput] = ()
) -> Scores | None:
    """Make a trained model ready to save, and return its scores on dev as it will be served.

    It will be served in int8 unless that loses to float, on dev or for want of that on `labelled`.
    """
    task, checked = model.architecture.task, (dev or labelled)[:_CHECKED_POSTS]
    if not checked:
        return None

    def scored(served: FastGmp, items: Sequence[ModelInput]) -> Scores:
        return score_posts((item.post for item in items), served.predict(items), task)

    in_float = scored(model.as_served(int8=False), checked).headline
    served = model.as_served(int8=True)
    if (in_int8 := scored(served, checked).headline) < in_float - _INT8_NOISE:
        logger.info(
            "The model will run in float, which is slower: its %s is %.1f, and in int8 only %.1f.",
            *(task.measure, in_float, in_int8),
        )
        served = model.as_served(int8=False)
    model.architecture = served.architecture
    if not dev:
        return None
    if task.judges_sentiment:
        served.calibration = fitted_calibration([item.post for item in dev], served.predict(dev))
    model.calibration = served.calibration
    return scored(served, dev)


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
