"""The steps that GMP's recipes are made of."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from torch import Tensor
from transformers import BartModel

from labeler.backends.batching import shuffled_batches
from labeler.backends.fitting import fit
from labeler.backends.gmp.backbone import lower_parts
from labeler.backends.gmp.examples import Example, example_of, stack_answers
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.narrowing import narrow
from labeler.backends.inputs import Lesson
from labeler.backends.runtime import attention_kind, mixed_precision
from labeler.core.progress import Progress
from labeler.settings import TrainingSettings

# Posts without a picture or caption are ordinary posts, so training has to meet some.
_DROPPED_INPUT_SHARE = 0.2
_BATCHES_PER_STRETCH = 48
_FEWEST_TO_NARROW = 400
_MOST_TO_NARROW = 640


class Training:
    """One model's training. Its order depends only on the seed."""

    def __init__(
        self,
        model: Gmp,
        settings: TrainingSettings,
        progress: Progress,
        *,
        sentiment_weight: float = 2,  # sentiments are a third of the steps, and most of the errors
    ) -> None:
        self.model = model
        self.settings = settings
        self._random = random.Random(settings.seed)
        self._sentiment_weight = sentiment_weight
        self._progress = progress
        for stack in (model.network.bart.encoder, model.network.bart.decoder):
            stack.set_attn_implementation(attention_kind(model.device))

    def freeze_lower_layers(self) -> None:
        """The embeddings and a third of the encoder: updating them costs time and gains nothing."""
        for part in lower_parts(self.model.network.bart):
            part.requires_grad_(False)

    def examples(self, lessons: Iterable[Lesson]) -> list[Example]:
        made = (
            example_of(lesson, window, self.model.architecture, self._sentiment_weight)
            for lesson in lessons
            for window in self.model.windows(lesson.item)
        )
        return [each for each in made if each.targets.any() or each.category_weights.any()]

    def sample[T](self, items: Sequence[T], most: int) -> list[T]:
        return self._random.sample(items, min(most, len(items)))

    def mixed_batches(self, *parts: tuple[Sequence[Example], int]) -> list[list[Example]]:
        """Batches that pass over each part so many times, spread evenly, within `max_steps`."""
        size, limit = self.settings.batch_size, self.settings.max_steps
        wanted = sum(len(examples) * passes for examples, passes in parts)
        share = min(1, limit * size / max(wanted, 1))
        placed = []
        for examples, passes in parts:
            count = round(len(examples) * passes * share)
            rounds = chain.from_iterable(self.sample(examples, count) for _ in range(passes))
            placed += [(n / count, self._thinned(x)) for n, x in enumerate(islice(rounds, count))]
        ordered = [example for _, example in sorted(placed, key=lambda each: each[0])]
        stride = size * _BATCHES_PER_STRETCH
        stretches = (ordered[start : start + stride] for start in range(0, len(ordered), stride))
        return [batch for each in stretches for batch in self.batches(each, size)][:limit]

    def _thinned(self, example: Example) -> Example:
        window = example.window
        if self._random.random() < _DROPPED_INPUT_SHARE:
            window = replace(window, image_features=None)
        if self._random.random() < _DROPPED_INPUT_SHARE:
            window = replace(window, caption=())
        return replace(example, window=window)

    def batches(self, examples: Sequence[Example], size: int) -> list[list[Example]]:
        return shuffled_batches(examples, size, lambda each: each.window.size, self._random)

    def steps(
        self, activity: str, batches: Sequence[list[Example]], rate: float, **options: Any
    ) -> Iterator[int]:
        """`options` are those of `fit`."""
        self._progress(activity, 0, len(batches))
        for step in fit(self.model.network, self._loss, batches, rate, **options):
            self._progress(activity, step, len(batches))
            yield step

    def run(
        self, activity: str, batches: Sequence[list[Example]], rate: float, **options: Any
    ) -> None:
        for _ in self.steps(activity, batches, rate, **options):
            pass

    def narrow(self, examples: Sequence[Example], share: float) -> None:
        """It leaves BART whole if there are too few examples to show which neurons matter."""
        bart = self.model.network.eval().bart
        if share == 1 or len(examples) < _FEWEST_TO_NARROW or not isinstance(bart, BartModel):
            return
        batches = self.batches(self.sample(examples, _MOST_TO_NARROW), self.settings.batch_size)

        def loss_of(number: int) -> Tensor:
            self._progress("Making the model smaller", number, len(batches))
            with mixed_precision(self.model.device):
                return self._loss(batches[number])

        narrow(bart, share, loss_of, range(len(batches)))
        self._progress("Making the model smaller", len(batches), len(batches))

    def _loss(self, examples: list[Example]) -> Tensor:
        batch = self.model.batch([each.window for each in examples])
        answers = stack_answers(examples, self.model.device)
        return self.model.network.loss(batch, answers, self.settings.count_loss_weight)
