"""Temperature scaling, since δ is only as good as the probabilities behind it."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import SENTIMENTS, ModelInput
from labeler.metrics import Scores, score_posts
from labeler.posts import Post
from labeler.predictions import Prediction

# Worth a few aspects, so that a dev set without one mistake does not make the model certain.
_PULL_TOWARD_ONE = 2.0


def calibrate(folder: Path, dev: Sequence[ModelInput], device: str) -> Scores:
    """Set a saved model's temperature, and return its scores, which that does not change."""
    model = Gmp.load(folder, device)
    design, posts, found = model.architecture, [item.post for item in dev], model.predict(dev)
    temperature = design.temperature * fitted_temperature(posts, found)
    design.model_copy(update={"temperature": temperature}).write(folder)
    return score_posts(posts, found, design.task)


def fitted_temperature(labelled: Sequence[Post], predictions: Sequence[Prediction]) -> float:
    """What to divide the logits by, for the best likelihood on the spans that were found."""
    chances, wanted = [], []
    for post, prediction in zip(labelled, predictions, strict=True):
        true = {each.span: each.sentiment for each in post.aspects or ()}
        for aspect in prediction.aspects:
            if aspect.probabilities and (sentiment := true.get(aspect.span)):
                chances.append([aspect.probabilities[each] for each in SENTIMENTS])
                wanted.append(SENTIMENTS.index(sentiment))
    if not wanted:
        return 1.0
    logits, answers = torch.tensor(chances).clamp(min=1e-30).log(), torch.tensor(wanted)
    exponent = torch.zeros((), requires_grad=True)

    def loss() -> torch.Tensor:
        misfit = functional.cross_entropy(logits / exponent.exp(), answers, reduction="sum")
        return misfit + _PULL_TOWARD_ONE * exponent.square()

    minimise(loss, [exponent])
    return float(exponent.detach().exp())
