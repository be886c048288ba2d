"""Where each part of GMP's prompt stands: `there are A A of S sentiment and …`."""

from dataclasses import dataclass

import numpy as np

from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Array, Marker

MAX_COUNT = 5
"""The count's last class means "five or more". It limits the prompt, never the output."""

_OPENING = (Marker.PROMPT, Marker.THERE, Marker.ARE)


@dataclass(frozen=True, slots=True)
class PromptLayout:
    """The prompt has a group of markers for each aspect. Generated slots replace some of them."""

    design: Architecture

    @property
    def queries(self) -> tuple[Marker, ...]:
        """What the decoder reads after `<s>`, to generate the slots."""
        aspect = (Marker.ASPECT, Marker.ASPECT) * self.design.aspect_prompt
        return aspect + (Marker.FEELING,) * (self.design.sentiment_prompt != "none")

    @property
    def markers(self) -> tuple[Marker, ...]:
        return (*_OPENING, *self._group * MAX_COUNT, Marker.PROMPT_END)

    def slots(self, marker: Marker) -> list[int]:
        return [place for place, each in enumerate(self.markers) if each is marker]

    def mask(self, counts: Array) -> Array:
        """(windows, markers): a group for each counted aspect, without the last `and`."""
        used = len(_OPENING) + (counts.clip(max=MAX_COUNT) * len(self._group) - 1).clip(min=0)
        mask: Array = np.arange(len(self.markers)) < used[:, None]
        mask[:, -1] = True
        return mask

    @property
    def _group(self) -> tuple[Marker, ...]:
        aspect = (Marker.ASPECT, Marker.ASPECT) * self.design.task.finds_spans
        feeling = (Marker.FEELING, Marker.SENTIMENT) * self.design.task.judges_sentiment
        return (*aspect, *[Marker.OF] * bool(aspect and feeling), *feeling, Marker.AND)
