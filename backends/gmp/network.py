"""GMP's layers. Equation numbers are the paper's.

All streams share one backbone. The encoded post feeds the prompt streams, and the pointer decodes
from the post and the generated prompt. These layers are for training. `fast.py` serves the same
weights, so a change here needs the same change there; a test compares the two.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BartModel, Cache

from labeler.backends.batching import PADDING
from labeler.backends.gmp.architecture import VOTE_SCALE, Architecture
from labeler.backends.gmp.backbone import Backbone
from labeler.backends.gmp.batch import FIRST_LABEL, STOP, Batch, Marker
from labeler.backends.gmp.decoding import allowed_symbols, under_grammar
from labeler.backends.gmp.examples import Answers
from labeler.backends.gmp.prompt_layout import MAX_COUNT
from labeler.backends.gmp.prompts import PromptStreams


@dataclass(frozen=True, slots=True)
class Memory:
    """What the pointer decodes from."""

    states: Tensor
    """(windows, tokens, width): the encoded post and its prompt (equation 10)."""
    mask: Tensor
    keys: Tensor
    """(windows, symbols, width): what a decoder state is compared with (equation 12)."""
    feedback: Tensor
    """(windows, symbols, width): the decoder's next input once a symbol is chosen."""
    word_mask: Tensor
    votes: Tensor
    """(windows, symbols): added to the logits."""

    def select(self, rows: Tensor) -> Memory:
        return Memory(*(getattr(self, name)[rows] for name in self.__slots__))


class PictureVote(nn.Module):
    """A regression from a picture to the labels, which slots alone learn too slowly."""

    mean: Tensor

    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.weight = nn.Parameter(torch.zeros(features, labels))

    def forward(self, pictures: Tensor) -> Tensor:
        return (VOTE_SCALE * functional.normalize(pictures - self.mean) @ self.weight).float()


class GmpNetwork(PromptStreams):
    def __init__(self, bart: Backbone, architecture: Architecture) -> None:
        width = bart.shared.embedding_dim
        super().__init__(architecture, width)
        self.bart = bart
        task = architecture.task
        if architecture.image_slots:
            self.image_projection = nn.Sequential(
                nn.LayerNorm(architecture.image_features, elementwise_affine=False),
                nn.Linear(architecture.image_features, architecture.image_slots * width),
            )
        if architecture.picture_votes:
            self.picture_vote = PictureVote(architecture.image_features, len(task.labels))
        if task.categories:
            self.category_head = nn.Linear(width, len(task.categories) * (1 + len(task.labels)))
        self.word_keys = nn.Sequential(
            nn.Linear(width, width), nn.Dropout(0.3), nn.ReLU(), nn.Linear(width, width)
        )

    def heads(self) -> list[nn.Parameter]:
        """The new weights that should learn fast. Those for pictures would memorise the labels."""
        is_new = not isinstance(self.bart, BartModel)
        slow = ("bart.", "image_projection.")
        found = [weight for name, weight in self.named_parameters() if not name.startswith(slow)]
        return found + [*self.bart.decoder.parameters()] * is_new

    def encode(self, batch: Batch[Tensor]) -> tuple[Memory, Tensor | None]:
        """Also return the count's logits, (windows, MAX_COUNT + 1), from zero up (equation 5)."""
        design = self.architecture
        source, mask = self._embed(batch), batch.token_mask
        size = len(source)
        states = self._encoded(source, mask)

        decoded = count_logits = None
        if design.counts_aspects or self.layout.queries:
            opening = self._tokens([self.bart.config.bos_token_id], size)
            decoded = self.bart.decoder(
                inputs_embeds=torch.cat([opening, self.repeated(self.layout.queries, size)], 1),
                encoder_hidden_states=states,
                encoder_attention_mask=mask,
                use_cache=False,
            ).last_hidden_state
        counts = (batch.given[..., 0] != PADDING).sum(1)
        if decoded is not None and design.counts_aspects:
            count_logits = self.count_head(decoded[:, 0]).float()
            # The predicted count decides, in training too, so no gold count leaks into the input.
            counts = count_logits.argmax(-1)
        elif design.task.finds_spans:
            counts = torch.full_like(counts, MAX_COUNT)

        if design.prompt:
            prompt, prompt_mask = self.prompt(decoded, counts)
            joined, mask = _without_gaps(
                torch.cat([source if design.encodes_prompt else states, prompt], 1),
                torch.cat([mask, prompt_mask], 1),
            )
            states = self._encoded(joined, mask) if design.encodes_prompt else joined

        words = _pick(source, batch.word_positions)
        word_states = _pick(states, batch.word_positions)
        keys = (words + self.word_keys(word_states)) / 2
        if design.contextual_pointer:
            words, keys = words + word_states / 2, keys + word_states / 4
        symbols = self.markers.weight[Marker.STOP :].expand(size, -1, -1)
        keys, feedback = torch.cat([symbols, keys], 1), torch.cat([symbols, words], 1)
        if design.task.has_implicit:  # they are judged after the stop, from the post as a whole
            is_word = batch.word_mask[..., None]
            feedback[:, STOP] += (words * is_word).sum(1) / is_word.sum(1)
        votes = torch.zeros(keys.shape[:2], device=keys.device)
        if design.picture_votes and batch.image_features is not None:
            pictured = (batch.token_ids == self.bart.config.vocab_size + Marker.IMAGE).any(1)
            vote = design.picture_weight * self.picture_vote(batch.image_features)
            votes[pictured, FIRST_LABEL : design.first_word] = vote
        return Memory(states, mask, keys, feedback, batch.word_mask, votes), count_logits

    def decoded(self, memory: Memory, written: Tensor, cache: Cache | None = None) -> Tensor:
        """The decoder's states (windows, steps, width) after each prefix of `written`.

        The empty prefix comes first. With a cache, only the steps that it lacks are computed.
        """
        config = self.bart.config
        opening = self._tokens([config.decoder_start_token_id, config.bos_token_id], len(written))
        inputs = torch.cat([opening, _pick(memory.feedback, written.clamp(min=0))], 1)
        cached = 0 if cache is None else cache.get_seq_length()
        states: Tensor = self.bart.decoder(
            inputs_embeds=inputs[:, cached:],
            encoder_hidden_states=memory.states,
            encoder_attention_mask=memory.mask,
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state[:, 0 if cached else 1 :]
        return states.float()

    def next_logits(self, memory: Memory, written: Tensor, states: Tensor) -> Tensor:
        """(windows, steps, symbols). Whatever would break the grammar is -inf, in training too."""
        design = self.architecture
        # bfloat16 is too coarse for logits whose small differences become δ.
        with torch.autocast(states.device.type, enabled=False):
            logits: Tensor = states @ memory.keys.float().mT + memory.votes[:, None]
        grammar = allowed_symbols(written.cpu().numpy(), memory.word_mask.cpu().numpy(), design)
        allowed = torch.from_numpy(grammar).to(logits.device)
        masked: Tensor = under_grammar(logits, allowed[:, -logits.shape[1] :], design, torch)
        return masked

    def category_logits(self, states: Tensor) -> Tensor:
        """(…, categories, 1 + labels): whether each applies, and what it adds to each label's."""
        with torch.autocast(states.device.type, enabled=False):
            logits: Tensor = self.category_head(states)
        task = self.architecture.task
        return logits.view(*states.shape[:-1], len(task.categories), 1 + len(task.labels))

    def loss(self, batch: Batch[Tensor], answers: Answers, count_weight: float) -> Tensor:
        """The multitask loss of equation 14, against distributions, and that of the categories."""
        design = self.architecture
        memory, count_logits = self.encode(batch)
        states = self.decoded(memory, answers.written)
        logits = self.next_logits(memory, answers.written, states)
        taught, judged = answers.targets.sum(-1) > 0, answers.category_weights > 0
        log_chances = logits[taught].log_softmax(-1).masked_fill(logits[taught].isinf(), 0)
        loss = -(answers.targets[taught] * log_chances).sum()
        if design.scheme.categories:
            found, wanted = self.category_logits(states[judged]), answers.categories[judged]
            labels = logits[judged][:, None, FIRST_LABEL : FIRST_LABEL + len(design.task.labels)]
            of_labels = -(wanted[..., 1:] * (labels + found[..., 1:]).log_softmax(-1)).sum(-1)
            of_categories = functional.binary_cross_entropy_with_logits(
                found[..., 0], wanted[..., 0], reduction="none"
            )
            loss = (
                loss + ((of_categories + of_labels).sum(1) * answers.category_weights[judged]).sum()
            )
        loss = loss / (taught | judged).sum().clamp(min=1)
        if count_logits is None:
            return loss
        counts = (answers.written != PADDING).sum(1) // design.steps_per_aspect
        count_loss = functional.cross_entropy(count_logits, counts.clamp(max=MAX_COUNT))
        return loss + count_weight * count_loss

    def _encoded(self, source: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.bart.encoder(inputs_embeds=source, attention_mask=mask)[0]
        return states

    def _embed(self, batch: Batch[Tensor]) -> Tensor:
        """The multimodal embedding E_M, with the image slots of equation 1."""
        vocabulary = self.bart.config.vocab_size
        ids = batch.token_ids
        embedded: Tensor = self.bart.shared(ids.clamp(max=vocabulary - 1))
        if (ids >= vocabulary).any():  # without markers, no gradient need cross the frozen layers
            markers = self.markers((ids - vocabulary).clamp(min=0))
            embedded = torch.where((ids < vocabulary)[..., None], embedded, markers)
        if batch.image_features is None:
            return embedded
        slots = self.image_projection(batch.image_features).to(embedded.dtype)
        return embedded.masked_scatter((ids == vocabulary + Marker.SLOT)[..., None], slots)

    def _tokens(self, ids: list[int | None], size: int) -> Tensor:
        embedded: Tensor = self.bart.shared(torch.tensor(ids, device=self.markers.weight.device))
        return embedded.expand(size, -1, -1)


def _pick(vectors: Tensor, positions: Tensor) -> Tensor:
    return vectors.take_along_dim(positions[..., None], 1)


def _without_gaps(vectors: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Move padding to the end, so that a window's positions do not depend on its batch."""
    order = (~mask).byte().argsort(dim=1, stable=True)[:, : int(mask.sum(1).max())]
    return _pick(vectors, order), mask.gather(1, order)
