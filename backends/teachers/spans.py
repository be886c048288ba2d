"""The span teachers: encoders that tag each word as outside, beginning or inside an aspect."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from labeler.backends.batching import PADDING, padded, shuffled_batches
from labeler.backends.fitting import fit
from labeler.backends.inputs import Features
from labeler.backends.runtime import attention_kind, compute_dtype, loading, pick_device, pretrained
from labeler.backends.words import (
    Tag,
    Window,
    covering_words,
    cut_into_windows,
    rows_by_word,
    split_words,
    tags_of,
)
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Span
from labeler.core.progress import Progress, silent
from labeler.core.words import word_spans
from labeler.settings import Settings

_LETTERS = [tag.name[0] for tag in Tag]
_TRAINING_BATCH = 8
_MAX_STEPS = 300
_FROZEN_SHARE = 0.25

_Example = tuple[Window, list[Tag]]


class Tagger:
    """An entity tagger keeps its head, with the kinds of entity summed. Others get a new head."""

    def __init__(self, name: str, setting: str, device: str) -> None:
        self._name = name
        self._device = pick_device(device)
        with loading(name, f"Check the setting {setting} and the connection.") as source:
            config: Any = AutoConfig.from_pretrained(source, trust_remote_code=False)
            self.is_pretrained = {x[0] for x in config.id2label.values()} == set(_LETTERS)
            if not self.is_pretrained:
                config.id2label = dict(enumerate(_LETTERS))
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._model = pretrained(
                AutoModelForTokenClassification,
                source,
                new_head=not self.is_pretrained,
                config=config,
                dtype=torch.float32,
                attn_implementation=attention_kind(self._device),
            ).to(self._device)
        self._columns = [
            [index for index, label in config.id2label.items() if label[0] == letter]
            for letter in _LETTERS
        ]

    def adapt(
        self,
        labelled: Sequence[Post],
        seed: int,
        progress: Progress = silent,
        *,
        first: Sequence[Post] = (),
    ) -> None:
        """Fine-tune on the labels, after one pass over the `first` posts.

        A tagger that already knows entities, or has learnt those posts, needs half as long.
        """
        shuffler = random.Random(seed)

        def one_pass(examples: list[_Example]) -> list[list[_Example]]:
            return shuffled_batches(examples, _TRAINING_BATCH, lambda x: x[0].size, shuffler)

        epochs, min_steps = (3, 24) if self.is_pretrained or first else (6, 72)
        rate, examples = 6e-5 if self.is_pretrained else 1e-4, self._examples(labelled)
        batches: list[list[_Example]] = []
        while len(batches) < min(
            max(min_steps, epochs * len(examples) / _TRAINING_BATCH), _MAX_STEPS
        ):
            batches += one_pass(examples)
        batches = one_pass(self._examples(first)) + batches[:_MAX_STEPS]

        def loss_of(batch: list[_Example]) -> Tensor:
            windows, tags = zip(*batch, strict=True)
            logits, wanted = self._read(windows)[0], padded(tags, self._device)
            return functional.cross_entropy(logits.mT, wanted, ignore_index=PADDING)

        # Weights are listed from the embeddings up. The lowest layers need no change.
        weights = [*self._model.train().parameters()]
        for weight in weights[: round(_FROZEN_SHARE * len(weights))]:
            weight.requires_grad_(False)
        head = [] if self.is_pretrained else weights[-2:]
        for step in fit(self._model, loss_of, batches, rate, new_layers=head):
            progress(f"Adapting {self._name}", step, len(batches))

    def _examples(self, posts: Sequence[Post]) -> list[_Example]:
        tagged = ((post.text, tags_in(post.text, post.given_spans)) for post in posts)
        return [
            (window, tags[window.offset : window.offset + len(window.words)])
            for text, tags in tagged
            for window in cut_into_windows(split_words(text, self._tokenizer))
        ]

    def tag(self, texts: Sequence[str]) -> list[Features]:
        """For each text, (words, 3): the probability of each `Tag`. It cannot adapt afterwards."""
        return self._by_word(texts, lambda windows: self._read(windows)[0].softmax(-1), len(Tag))

    def states(
        self, texts: Sequence[str], quarters: Sequence[int], *, whole_words: bool = False
    ) -> list[Features]:
        """For each text, (words, 3 + width): the tags' log probabilities, then a state.

        The state is the sum of the layers that are so many `quarters` of the way up. It is that
        of the word's first token or, with `whole_words`, the mean of all its tokens'.
        """

        def joined(windows: list[Window]) -> Tensor:
            logits, layers = self._read(windows)
            chosen = [layers[(len(layers) - 1) * quarter // 4] for quarter in quarters]
            summed = torch.stack(chosen).float().sum(0)
            shares = _token_shares(windows, layers[0].shape[1], whole_words).to(self._device)
            return torch.cat([logits.log_softmax(-1), shares @ summed], -1)

        return self._by_word(texts, joined, len(Tag) + self._model.config.hidden_size)

    @torch.inference_mode()
    def _by_word(
        self, texts: Sequence[str], compute: Callable[[list[Window]], Tensor], width: int
    ) -> list[Features]:
        self._model.eval().to(compute_dtype(self._device))
        return rows_by_word(texts, self._tokenizer, lambda x: compute(x).cpu().numpy(), width)

    def _read(self, windows: Sequence[Window]) -> tuple[Tensor, Sequence[Tensor]]:
        """The tags' logits at each word, and every layer's state at each token."""
        special = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        rows, starts = zip(*(window.row(*special) for window in windows), strict=True)
        ids = padded(rows, self._device)
        output = self._model(ids.clamp(min=0), ids != PADDING, output_hidden_states=True)
        places = padded(starts, self._device).clamp(min=0)[..., None]
        at_words = output.logits.take_along_dim(places, 1)
        logits = torch.stack([at_words[..., x].float().logsumexp(-1) for x in self._columns], -1)
        return logits, output.hidden_states


def _token_shares(windows: Sequence[Window], tokens: int, whole_words: bool) -> Tensor:
    """(windows, words, tokens): how much of each word's state comes from each token."""
    shares = np.zeros((len(windows), max(len(x.words) for x in windows), tokens), np.float32)
    for rows, window in zip(shares, windows, strict=True):
        for row, word, start in zip(rows, window.words, window.row(0, 0)[1], strict=False):
            count = len(word.tokens) if whole_words else 1
            row[start : start + count] = 1 / count
    return torch.from_numpy(shares)


def open_tagger(settings: Settings) -> Tagger:
    return Tagger(settings.teachers.tagger, "teachers.tagger", settings.model.device)


def open_entity_tagger(settings: Settings) -> Tagger:
    name = settings.teachers.entity_tagger
    tagger = Tagger(name, "teachers.entity_tagger", settings.model.device)
    if not tagger.is_pretrained:
        raise LabelerError(
            f"Setting teachers.entity_tagger: {name} has no B, I and O tags. "
            "Name a model that was trained to tag named entities."
        )
    return tagger


def tags_in(text: str, spans: Iterable[Span]) -> list[Tag]:
    """The tag of each of the text's words."""
    words = word_spans(text)
    return tags_of(len(words), (covering_words(words, *span) for span in spans))


def likeliest_spans(tags: Features) -> list[tuple[range, float]]:
    """The aspects' words on the likeliest valid path, each with the probability of that span."""
    # Plain numbers, since numpy takes longer to start on three of them than Python to finish.
    best = [0.0, -math.inf, -math.inf]  # the text begins as if after an outside word
    came_from = []
    for outside, begins, inside in np.log(tags.clip(min=1e-9)).tolist():
        any_tag = best.index(max(best))
        in_aspect = Tag.INSIDE if best[Tag.INSIDE] > best[Tag.BEGINS] else Tag.BEGINS
        came_from.append((any_tag, any_tag, in_aspect))
        best = [best[any_tag] + outside, best[any_tag] + begins, best[in_aspect] + inside]

    found = []
    tag, stop = best.index(max(best)), len(tags)
    for index in reversed(range(len(tags))):
        if tag == Tag.BEGINS:
            chance = tags[index, Tag.BEGINS] * tags[index + 1 : stop, Tag.INSIDE].prod()
            ends_there = 1 - tags[stop : stop + 1, Tag.INSIDE].sum()
            found.append((range(index, stop), float(chance * ends_there)))
        if tag != Tag.INSIDE:
            stop = index
        tag = came_from[index][tag]
    return found[::-1]


def chance_of_another(tags: Features, found: Sequence[tuple[range, float]]) -> float:
    """That an aspect begins at some word outside those that were found."""
    begins = np.delete(tags[:, Tag.BEGINS], [word for words, _ in found for word in words])
    return float(1 - (1 - begins).prod())
