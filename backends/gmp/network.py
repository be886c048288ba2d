"""GMP's layers. Equation numbers are the paper's.

All streams share one BART. A first encoder pass feeds the aspect-number and aspect-prompt
decoders. A second reads the post again with the generated prompt, and the pointer decodes from it.
"""

from dataclasses import dataclass

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional
from transformers import BartModel, Cache

from labeler.backends.gmp.batch import (
    FIRST_WORD,
    PADDING,
    STOP,
    SYMBOL_MARKERS,
    Batch,
    Marker,
)

MAX_COUNT = 5
"""The count's last class means "five or more". It limits the prompt, never the output."""

_PROMPT_OPENING = (Marker.PROMPT, Marker.THERE, Marker.ARE)
_PROMPT_GROUP = (Marker.OF, Marker.FEELING, Marker.SENTIMENT, Marker.AND)


class Architecture(BaseModel, frozen=True):
    """What a saved GMP reads besides text: only what it met in training."""

    image_encoder: str | None = None
    image_features: int = 0
    image_slots: int = 0
    reads_captions: bool = False


@dataclass(frozen=True, slots=True)
class Memory:
    """What the pointer decodes from."""

    states: Tensor
    """(windows, tokens, width): the post encoded with its prompt (equation 10)."""
    mask: Tensor
    keys: Tensor
    """(windows, symbols, width): what a decoder state is compared with (equation 12)."""
    feedback: Tensor
    """(windows, symbols, width): the decoder's next input once a symbol is chosen."""
    word_mask: Tensor
    count_logits: Tensor
    """(windows, MAX_COUNT + 1), from zero aspects up (equation 5)."""

    def select(self, rows: Tensor) -> "Memory":
        return Memory(*(getattr(self, name)[rows] for name in self.__slots__))


class GmpNetwork(nn.Module):
    def __init__(self, bart: BartModel, architecture: Architecture) -> None:
        super().__init__()
        width = bart.shared.embedding_dim
        self.bart = bart
        self.architecture = architecture
        self.markers = nn.Embedding(len(Marker), width)
        if architecture.image_slots:
            self.image_projection = nn.Sequential(
                nn.LayerNorm(architecture.image_features, elementwise_affine=False),
                nn.Linear(architecture.image_features, architecture.image_slots * width),
            )
        self.count_head = nn.Sequential(
            nn.Linear(width, width), nn.Tanh(), nn.Linear(width, MAX_COUNT + 1)
        )
        # The paper's MLP per aspect, side by side in one matrix.
        self.aspect_prompts = nn.Sequential(nn.Linear(width, MAX_COUNT * width), nn.LeakyReLU())
        self.word_keys = nn.Sequential(
            nn.Linear(width, width), nn.Dropout(0.3), nn.ReLU(), nn.Linear(width, width)
        )

    def encode(self, batch: Batch) -> Memory:
        source = self._embed(batch)
        count_logits, prompt, prompt_mask = self._generate_prompt(source, batch.token_mask)
        prompted, mask = _without_gaps(
            torch.cat([source, prompt], 1), torch.cat([batch.token_mask, prompt_mask], 1)
        )
        states = self.bart.encoder(inputs_embeds=prompted, attention_mask=mask).last_hidden_state

        words = _pick(source, batch.word_positions)
        word_states = _pick(states, batch.word_positions)
        symbols = self._repeated(SYMBOL_MARKERS, len(source))
        return Memory(
            states=states,
            mask=mask,
            keys=torch.cat([symbols, (words + self.word_keys(word_states)) / 2], 1),
            feedback=torch.cat([symbols, words], 1),
            word_mask=batch.word_mask,
            count_logits=count_logits,
        )

    def next_logits(self, memory: Memory, written: Tensor, cache: Cache | None = None) -> Tensor:
        """Logits (windows, steps, symbols) for what follows each prefix of `written`.

        The empty prefix comes first. With a cache, only the steps that it lacks are computed.
        Whatever would break the grammar is -inf, in training too.
        """
        config = self.bart.config
        opening = self._tokens([config.decoder_start_token_id, config.bos_token_id], len(written))
        inputs = torch.cat([opening, _pick(memory.feedback, written.clamp(min=0))], 1)
        cached = 0 if cache is None else cache.get_seq_length()
        states = self.bart.decoder(
            inputs_embeds=inputs[:, cached:],
            encoder_hidden_states=memory.states,
            encoder_attention_mask=memory.mask,
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state[:, 0 if cached else 1 :]
        # bfloat16 is too coarse for logits whose small differences become δ.
        with torch.autocast(states.device.type, enabled=False):
            logits: Tensor = states.float() @ memory.keys.float().mT
        allowed = allowed_symbols(written, memory.word_mask)[:, -logits.shape[1] :]
        return logits.masked_fill(~allowed, -torch.inf)

    def loss(self, batch: Batch, targets: Tensor, count_weight: float) -> Tensor:
        """The multitask loss of equation 14."""
        memory = self.encode(batch)
        logits = self.next_logits(memory, targets[:, :-1])
        real = targets != PADDING
        counts = (real.sum(1) // 3).clamp(max=MAX_COUNT)
        generation = functional.cross_entropy(logits[real], targets[real])
        return generation + count_weight * functional.cross_entropy(memory.count_logits, counts)

    def _embed(self, batch: Batch) -> Tensor:
        """The multimodal embedding E_M, with the image slots of equation 1."""
        vocabulary = self.bart.config.vocab_size
        ids = batch.token_ids
        embedded = torch.where(
            (ids < vocabulary)[..., None],
            self.bart.shared(ids.clamp(max=vocabulary - 1)),
            self.markers((ids - vocabulary).clamp(min=0)),
        )
        if batch.image_features is None:
            return embedded
        slots = self.image_projection(batch.image_features).to(embedded.dtype)
        return embedded.masked_scatter((ids == vocabulary + Marker.SLOT)[..., None], slots)

    def _generate_prompt(self, source: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the count's logits, and `there are A A of S sentiment and …` with its mask."""
        size = len(source)
        states = self.bart.encoder(inputs_embeds=source, attention_mask=mask).last_hidden_state
        # The decoder is causal, so its first state is the aspect-number decoder's (equation 5)
        # and the next two are the aspect-prompt decoder's (equation 8): one pass gives both.
        queries = [
            self._tokens([self.bart.config.bos_token_id], size),
            self._repeated((Marker.ASPECT, Marker.ASPECT), size),
        ]
        decoded = self.bart.decoder(
            inputs_embeds=torch.cat(queries, 1),
            encoder_hidden_states=states,
            encoder_attention_mask=mask,
            use_cache=False,
        ).last_hidden_state
        count_logits = self.count_head(decoded[:, 0]).float()

        aspects = self.aspect_prompts(decoded[:, 1:]).unflatten(-1, (MAX_COUNT, -1)).transpose(1, 2)
        wording = self._repeated(_PROMPT_GROUP, size)[:, None].expand(-1, MAX_COUNT, -1, -1)
        groups = torch.cat([aspects, wording], 2)
        prompt = torch.cat(
            [
                self._repeated(_PROMPT_OPENING, size),
                groups.flatten(1, 2),
                self._repeated((Marker.PROMPT_END,), size),
            ],
            1,
        )
        # The predicted count decides, in training too, so that no gold count leaks into the input.
        used = len(_PROMPT_OPENING) + (count_logits.argmax(-1) * groups.shape[2] - 1).clamp(min=0)
        prompt_mask = torch.arange(prompt.shape[1], device=used.device) < used[:, None]
        prompt_mask[:, -1] = True
        return count_logits, prompt, prompt_mask

    def _repeated(self, markers: tuple[Marker, ...], size: int) -> Tensor:
        return self.markers.weight[list(map(int, markers))].expand(size, -1, -1)

    def _tokens(self, ids: list[int | None], size: int) -> Tensor:
        embedded: Tensor = self.bart.shared(torch.tensor(ids, device=self.markers.weight.device))
        return embedded.expand(size, -1, -1)


def allowed_symbols(written: Tensor, word_mask: Tensor) -> Tensor:
    """The grammar, as (windows, len(written) + 1, symbols): True where a symbol may come next.

    An aspect starts after the last one ended, ends no earlier than it starts, then has a
    sentiment. Stopping is allowed between aspects, and so also before the first.
    """
    symbols = torch.arange(FIRST_WORD + word_mask.shape[1], device=written.device)
    phase = torch.arange(written.shape[1] + 1, device=written.device)[:, None] % 3
    last_word = functional.pad(written, (1, 0)).cummax(1).values[..., None]
    is_word = functional.pad(word_mask, (FIRST_WORD, 0))[:, None]
    return (
        ((phase == 0) & ((symbols == STOP) | (is_word & (symbols > last_word))))
        | ((phase == 1) & is_word & (symbols >= last_word))
        | ((phase == 2) & (symbols > STOP) & (symbols < FIRST_WORD))
    )


def _pick(vectors: Tensor, positions: Tensor) -> Tensor:
    return vectors.take_along_dim(positions[..., None], 1)


def _without_gaps(vectors: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Move padding to the end, so that a window's positions do not depend on its batch."""
    order = (~mask).byte().argsort(dim=1, stable=True)[:, : int(mask.sum(1).max())]
    return _pick(vectors, order), mask.gather(1, order)
