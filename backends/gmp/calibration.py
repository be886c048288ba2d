"""The last step of a retrain: choosing int8 or float and the picture's weight, and fitting a
temperature and a bias per label, since δ is only as good as its probabilities."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.predictor import GmpPredictor
from labeler.backends.inputs import ModelInput
from labeler.core.metrics import Scores, comparable, score_posts
from labeler.core.posts import Post
from labeler.core.predictions import Calibration, Distribution, Prediction
from labeler.core.scheme import Label
from labeler.core.tasks import Task

logger = logging.getLogger(__name__)

_CHECKED_POSTS = 300
_STANDARD_ERRORS = 2

# Each is worth some aspects, so that a small or flawless dev set moves the model only a little.
_TEMPERATURE_PENALTY = 2.0
_BIAS_PENALTY = 10.0
_PICTURE_WEIGHTS = (1.0, 0.5, 0.0)


def calibrate(
    model: Gmp, dev: Sequence[ModelInput], labelled: Sequence[ModelInput] = ()
) -> Scores | None:
    """Make a trained model ready to save, and return its scores on dev as it will be served.

    It will be served in int8 unless that loses to float, on dev or for want of that on `labelled`.
    """
    task, checked = model.architecture.task, (dev or labelled)[:_CHECKED_POSTS]
    if not checked:
        return None

    def scored(items: Sequence[ModelInput], found: Iterable[Prediction]) -> Scores:
        return score_posts((item.post for item in items), found, task)

    exact, served = model.as_served(int8=False), model.as_served(int8=True)
    in_float, in_int8 = exact.predict(checked), served.predict(checked)
    found = in_int8
    if loses([item.post for item in checked], in_int8, in_float, task):
        logger.info(
            "The model will run in float, which is slower: its %s is %.1f, and in int8 only %.1f.",
            *(task.measure, *(scored(checked, x).headline for x in (in_float, in_int8))),
        )
        served, found = exact, in_float
    model.architecture = served.architecture
    if not dev:
        return None
    if served.architecture.picture_votes and any(x.image_features is not None for x in checked):
        _weigh_pictures(served, checked)
        model.architecture, found = served.architecture, []
    found += served.predict(dev[len(found) :])
    model.calibration = fitted_calibration([x.post for x in dev], found)
    return scored(dev, map(model.calibration.apply, found))


def loses(
    labelled: Sequence[Post], found: Sequence[Prediction], rival: Sequence[Prediction], task: Task
) -> bool:
    """Whether `found` has more errors than `rival` by more than chance.

    Rounding tips a few near ties either way, which on a small dev set moves F1 by a point or two.
    """

    def errors(post: Post, prediction: Prediction) -> int:
        true, guessed = comparable(post.aspects or (), prediction.likeliest, task)
        return len(true ^ guessed)

    each_post = zip(labelled, found, rival, strict=True)
    more = [errors(post, own) - errors(post, other) for post, own, other in each_post]
    return sum(more) > _STANDARD_ERRORS * math.hypot(*more)


def _weigh_pictures(served: GmpPredictor, dev: Sequence[ModelInput]) -> None:
    """Keep the weight under which the dev labels are likeliest, so useless pictures do no harm."""
    design, posts = served.architecture, [item.post for item in dev]

    def likelihood(weight: float) -> float:
        served.architecture = design.model_copy(update={"picture_weight": weight})
        found = served.judge(dev, [post.given_spans for post in posts])
        fitted = fitted_calibration(posts, found)
        each = [max(fitted.of(chances)[label], 1e-30) for chances, label in _cases(posts, found)]
        return sum(map(math.log, each)) / max(len(each), 1)

    if not (best := max(_PICTURE_WEIGHTS, key=likelihood)):
        logger.info("The pictures did not help on dev, so this model will not read them.")
    served.architecture = design.model_copy(update={"picture_weight": best})


def _cases(
    labelled: Sequence[Post], predictions: Sequence[Prediction]
) -> Iterator[tuple[Distribution, Label]]:
    """Each aspect that was found, with its true label."""
    for post, prediction in zip(labelled, predictions, strict=True):
        true = {(each.span, each.category): each.sentiment for each in post.aspects or ()}
        for aspect in prediction.aspects:
            label = true.get((aspect.span, aspect.category)) or true.get((aspect.span, None))
            if aspect.probabilities and label:
                yield aspect.probabilities, label


def fitted_calibration(labelled: Sequence[Post], predictions: Sequence[Prediction]) -> Calibration:
    """The temperature and biases with the best likelihood on the aspects that were found."""
    if not (cases := [*_cases(labelled, predictions)]):
        return Calibration()
    wanted = [[*chances].index(label) for chances, label in cases]
    logits = torch.tensor([[*chances.values()] for chances, _ in cases]).clamp(min=1e-30).log()
    answers = torch.tensor(wanted, dtype=torch.long)
    exponent = torch.zeros((), requires_grad=True)
    bias = torch.zeros(logits.shape[1], requires_grad=True)

    def loss() -> torch.Tensor:
        return (
            functional.cross_entropy(logits / exponent.exp() + bias, answers, reduction="sum")
            + _TEMPERATURE_PENALTY * exponent.square()
            + _BIAS_PENALTY * bias.square().sum()
        )

    minimise(loss, [exponent, bias])
    return Calibration(float(exponent.detach().exp()), tuple(bias.tolist()))
