"""GMP's prompt streams. Equation numbers are the paper's.

The aspect-number, aspect-prompt and sentiment-prompt decoders share BART's causal decoder, so one
pass over the queries `<s> A A S` gives the states of all three.
"""

import torch
from torch import Tensor, nn

from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Marker
from labeler.backends.gmp.prompt_layout import MAX_COUNT, PromptLayout


class PromptStreams(nn.Module):
    """The layers that make `there are A A of S sentiment and …`, with a group per aspect."""

    def __init__(self, architecture: Architecture, width: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.markers = nn.Embedding(len(Marker) + len(architecture.scheme.labels), width)
        self.layout = PromptLayout(architecture)
        if architecture.counts_aspects:
            self.count_head = nn.Sequential(
                nn.Linear(width, width), nn.Tanh(), nn.Linear(width, MAX_COUNT + 1)
            )
        if architecture.aspect_prompt:
            # The paper's MLP per aspect (equation 7), side by side in one matrix.
            self.aspect_prompts = nn.Sequential(nn.Linear(width, MAX_COUNT * width), nn.LeakyReLU())
        if architecture.sentiment_prompt != "none":
            copies = MAX_COUNT if architecture.sentiment_prompt == "distinct" else 1
            self.sentiment_prompts = nn.Linear(width, copies * width)

    def repeated(self, markers: tuple[Marker, ...], size: int) -> Tensor:
        return self.markers.weight[list(map(int, markers))].expand(size, -1, -1)

    def prompt(self, decoded: Tensor | None, counts: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt and its mask, from the decoder's states at `<s>` and the queries.

        A slot that no stream generates keeps its marker's embedding.
        """
        layout = self.layout
        prompt = self.repeated(layout.markers, len(counts)).clone()
        width = prompt.shape[-1]
        if decoded is not None and self.architecture.aspect_prompt:
            slots = self.aspect_prompts(decoded[:, 1:3]).unflatten(-1, (MAX_COUNT, width))
            prompt[:, layout.slots(Marker.ASPECT)] = slots.transpose(1, 2).flatten(1, 2).float()
        if decoded is not None and self.architecture.sentiment_prompt != "none":
            slots = self.sentiment_prompts(decoded[:, -1]).unflatten(-1, (-1, width))  # equation 9
            prompt[:, layout.slots(Marker.FEELING)] = slots.float()
        return prompt, torch.from_numpy(layout.mask(counts.cpu().numpy())).to(prompt.device)
