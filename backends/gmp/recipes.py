"""The three ways to train GMP. On a CPU, the same posts and seed give the same model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from labeler.backends.fitting import seeded
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.bert_as_bart import other_encoder
from labeler.backends.gmp.examples import Example
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.training import Training
from labeler.backends.inputs import FeatureCache, Lesson, ModelInput
from labeler.backends.teachers.aspect_swaps import with_aspects_swapped
from labeler.backends.teachers.panel import Teachers
from labeler.core.errors import LabelerError
from labeler.core.metrics import score_posts
from labeler.core.predictions import Calibration
from labeler.core.progress import Progress
from labeler.settings import Settings

_POOL_EPOCHS = 2
_FEWEST_POOL_LESSONS = 3200
_FEWEST_LABEL_PASSES = 4
_LABELS_THAT_HALVE_THE_TEACHERS = 1000
_FINISHING_LABELS = 300
_QUICK_OLD_LABELS = 128
_QUICK_NEW_PASSES = 3
_GENTLE_RATE = 1 / 3


def full(
    items: Sequence[ModelInput],
    pool: Sequence[ModelInput],
    settings: Settings,
    cache: FeatureCache,
    progress: Progress,
    start: Path | None = None,
) -> Gmp:
    """Distil the teachers' answers on the pool together with the labels, then favour the labels."""
    lessons = softened = [Lesson.from_label(item, settings.labelling.labels) for item in items]
    taught: list[Lesson] = []
    if settings.teachers.enabled:
        teachers = Teachers(settings, cache, items, progress, fine_tunes=True)
        weight = 1 / (1 + len(items) / _LABELS_THAT_HALVE_THE_TEACHERS)
        taught = [replace(lesson, weight=weight) for lesson in teachers.teach(pool)]
        softened = teachers.with_second_opinion(lessons)
        del teachers  # gigabytes

    return distilled(lessons, softened, taught, settings, progress, start)


def distilled(
    lessons: Sequence[Lesson],
    softened: Sequence[Lesson],
    taught: Sequence[Lesson],
    settings: Settings,
    progress: Progress,
    start: Path | None = None,
) -> Gmp:
    """From the labels, the same with the teachers' second opinion, and the teachers' pool."""
    options = settings.training
    with seeded(options.seed):
        model = (
            _loaded(start, settings) if start else _untrained([x.item for x in lessons], settings)
        )
        training = Training(model, options, progress)
        training.freeze_lower_layers()
        labelled, pooled = training.examples(softened), training.examples(taught)
        replaced = _POOL_EPOCHS * len(pooled) // max(len(labelled), 1)
        passes = max(options.epochs - replaced, min(options.epochs, _FEWEST_LABEL_PASSES))
        # Dropout is slow on a CPU, and matters only where the same posts come round many times.
        model.network.train(passes > _FEWEST_LABEL_PASSES)
        # Twice over a small pool is too few steps for the new layers to learn to point.
        wanted = min(options.epochs, _FEWEST_POOL_LESSONS // max(len(pooled), 1))
        parts = [(labelled, passes), (pooled, max(_POOL_EPOCHS, wanted))]
        if not (settings.labelling.judges_sentiment or settings.labelling.categories):
            parts.append((training.examples(with_aspects_swapped(taught, options.seed)), 1))
        batches = training.mixed_batches(*parts)
        training.run("Training", batches, options.learning_rate, new_layers=model.network.heads())
        if pooled:
            _rehearse(training, training.examples(lessons[:_FINISHING_LABELS]) * 2, pooled)
        if not start:  # which keeps its shape
            training.narrow([*labelled, *pooled], settings.model.neuron_share)
    return model


def _loaded(folder: Path, settings: Settings) -> Gmp:
    return Gmp.load(folder, settings.model.device).for_training(settings.labelling.scheme)


def _untrained(items: Sequence[ModelInput], settings: Settings) -> Gmp:
    design = Architecture.planned(settings.labelling, settings.model, items)
    model = Gmp.from_backbone(design, settings.model)
    if design.picture_votes:
        model.centre_pictures(items)
    return model


def quick(
    folder: Path,
    items: Sequence[ModelInput],
    new_post_ids: Collection[str],
    pool: Sequence[ModelInput],
    settings: Settings,
    progress: Progress,
) -> Gmp:
    """Continue a saved model on the new labels, some old ones, and its own answers on the pool."""
    before, task = Architecture.read(folder), settings.labelling
    with seeded(settings.training.seed):
        model = _loaded(folder, settings)
        training = Training(model, settings.training, progress)
        training.freeze_lower_layers()
        new = [item for item in items if item.post.id in new_post_ids]
        old = [item for item in items if item.post.id not in new_post_ids]
        chosen = new * _QUICK_NEW_PASSES + training.sample(old, _QUICK_OLD_LABELS)
        replayed = training.sample(pool, len(chosen))
        own = training.examples(map(Lesson, replayed, model.predict(replayed), strict=True))
        _rehearse(
            training, training.examples(Lesson.from_label(x, task.labels) for x in chosen), own
        )
    # Until dev says otherwise, a model that has changed so little suits its parent's calibration.
    if tuple(map(task.scheme.current_name, before.task.labels)) == task.labels:
        model.calibration = Calibration(before.temperature, before.sentiment_bias)
    model.architecture = model.architecture.model_copy(
        update={"picture_weight": before.picture_weight}
    )
    return model


def _rehearse(training: Training, labelled: list[Example], pooled: Sequence[Example]) -> None:
    """Learn the labels gently, among as many pool posts, so that the pool is not forgotten."""
    training.model.network.train()
    batches = training.mixed_batches((labelled, 1), (training.sample(pooled, len(labelled)), 1))
    training.run("Rehearsing the labels", batches, training.settings.learning_rate * _GENTLE_RATE)


def paper(
    items: Sequence[ModelInput], dev: Sequence[ModelInput], settings: Settings, progress: Progress
) -> Gmp:
    """The paper's hyperparameters, on the labels alone. The best epoch on dev is kept."""
    epochs, batch_size = 70, 4
    rate = 8e-5 if settings.labelling.spans_are_given else 6.5e-5
    whole = settings.model.model_copy(
        update={"encode_prompt": True, "encoder_layers": 0, "decoder_layers": 0}
    )
    design = Architecture.planned(settings.labelling, whole, items)
    with seeded(settings.training.seed):
        plain = design.model_copy(
            update=dict.fromkeys(("contextual_pointer", "ordered_pointer", "picture_votes"), False)
        )
        model = Gmp.from_backbone(plain, whole)
        if other_encoder(model.config):
            raise LabelerError(
                f"The paper's recipe needs BART, and model.backbone is {whole.backbone}. "
                "Set it to facebook/bart-base, or leave out --recipe paper."
            )
        network = model.network.train()
        training = Training(model, settings.training, progress, sentiment_weight=1)
        examples = training.examples(Lesson.from_label(x, design.task.labels) for x in items)
        batches = [each for _ in range(epochs) for each in training.batches(examples, batch_size)]
        best, best_weights = -1.0, network.state_dict()
        for step in training.steps("Training", batches, rate, clip_by_value=5, weight_decay=0):
            if dev and step % (len(batches) // epochs) == 0:
                scores = score_posts((x.post for x in dev), model.predict(dev), design.task)
                network.train()
                if scores.headline >= best:
                    best = scores.headline
                    best_weights = {name: x.clone() for name, x in network.state_dict().items()}
        network.load_state_dict(best_weights)
    return model
