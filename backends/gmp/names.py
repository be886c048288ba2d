"""The weights that stand for markers, labels and categories: how they start, and how they follow a
scheme that has changed."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from labeler.backends.gmp.batch import Marker
from labeler.backends.gmp.network import GmpNetwork
from labeler.backends.words import Tokenizer, token_ids

_DESCRIPTION_SHARE = 1 / 3


@torch.no_grad()
def start_from_names(network: GmpNetwork, tokenizer: Tokenizer) -> None:
    """Each starts as the mean embedding of its name, and of the description that the team gave."""
    scheme, device = network.architecture.scheme, network.markers.weight.device

    def embedded(text: str) -> Tensor:
        pieces = token_ids([text], tokenizer)[0] or [tokenizer.unk_token_id]
        mean: Tensor = network.bart.shared(torch.tensor(pieces, device=device)).mean(0)
        return mean

    def meaning(name: str) -> Tensor:
        word = scheme.word(name)
        return embedded(word).lerp(
            embedded(scheme.descriptions.get(name, word)), _DESCRIPTION_SHARE
        )

    markers = [embedded(marker.name.lower().replace("_", " ")) for marker in Marker]
    network.markers.weight.copy_(torch.stack([*markers, *map(meaning, scheme.labels)]))
    if count := len(scheme.categories):
        head, meanings = network.category_head, torch.stack([*map(meaning, scheme.categories)])
        head.weight.zero_().view(count, -1, head.in_features)[:, 0] = meanings - meanings.mean(0)
        head.bias.zero_().view(count, -1)[:, 0] = -math.log(count)


@torch.no_grad()
def carry_over(old: GmpNetwork, new: GmpNetwork) -> None:
    """Give `new` all that `old` has learnt. Merged names get the mean of their weights."""
    before, now = old.architecture.task, new.architecture.task
    by_name = ("bart.", "markers.", "picture_vote.weight", "category_head.")
    same = {name: x for name, x in old.state_dict().items() if not name.startswith(by_name)}
    new.load_state_dict(same, strict=False)

    def sources(names: Sequence[str], earlier: Sequence[str]) -> dict[int, list[int]]:
        """For each name that is not new, the places of those that it stands for."""
        today = [*map(now.scheme.current_name, earlier)]
        found = ([n for n, each in enumerate(today) if each == name] for name in names)
        return {place: rows for place, rows in enumerate(found) if rows}

    def copy(target: Tensor, source: Tensor, places: dict[int, list[int]]) -> None:
        for place, rows in places.items():
            target[place] = source[rows].mean(0)

    labels, first = sources(now.scheme.labels, before.scheme.labels), len(Marker)
    new.markers.weight[:first] = old.markers.weight[:first]
    copy(new.markers.weight[first:], old.markers.weight[first:], labels)
    if new.architecture.picture_votes:
        copy(new.picture_vote.weight.T, old.picture_vote.weight.T, labels)
    outputs = {0: [0]} | {1 + x: [1 + y for y in labels[x]] for x in labels if now.labels}
    for place, rows in sources(now.categories, before.categories).items():
        for part in ("weight", "bias"):
            source = getattr(old.category_head, part).unflatten(0, (len(before.categories), -1))
            target = getattr(new.category_head, part).unflatten(0, (len(now.categories), -1))
            copy(target[place], source[rows].mean(0), outputs)
