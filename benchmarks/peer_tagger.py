"""The peer that a Label Studio user builds today: RoBERTa with seven tags, in the stock pipeline.

    python benchmarks/peer_tagger.py DATA [--labels N] [--model NAME] [--frozen-layers N]

It gets labeler's labels and dev posts, and the same arithmetic. The rate is chosen on the dev posts
of a corpus's first split. Each run keeps the best on dev of every other epoch in its second half.
With `--frozen-layers` it trains as GMP does: the embeddings and that many layers stay as they are,
and the new head learns ten times as fast.
"""

import argparse
import random
import time
from pathlib import Path

import torch
import transformers
from corpora import Results, load, peer_scores, splits_of

from labeler.backends.runtime import attention_kind, mixed_precision

NAME = "FacebookAI/roberta-base"
TAGS = ["O", *(f"{edge}-{name}" for name in ("POS", "NEU", "NEG") for edge in "BI")]
BATCH = 8


def encode(post, tokenizer):
    encoded = tokenizer(post["text"], return_offsets_mapping=True, truncation=True)
    labels = []
    for start, end in encoded.pop("offset_mapping"):
        inside = (x for x in post["aspects"] if x["start"] < end and start < x["end"])
        tags = (f"{'B' if start <= x['start'] else 'I'}-{x['sentiment']}" for x in inside)
        labels.append(TAGS.index(next(tags, "O")) if end else -100)
    return {**encoded, "labels": labels}


def score(model, tokenizer, posts):
    # "first" takes a word to end at a space, which holds only where punctuation is spaced out.
    is_spaced = sum(" ," in post["text"] for post in posts) > len(posts) / 20
    strategy = "first" if is_spaced else "simple"
    tag = transformers.pipeline(
        "token-classification", model.eval(), tokenizer=tokenizer, aggregation_strategy=strategy
    )
    posts = sorted(posts, key=lambda post: len(post["text"]))
    with mixed_precision(model.device):
        found = tag([post["text"] for post in posts], batch_size=32)
    return peer_scores(
        posts, [[(x["start"], x["end"], x["entity_group"]) for x in y] for y in found]
    )


def batches(examples, shuffler):
    """Of nearly equal lengths, so that little is padding, but not the same in each epoch."""
    ordered = sorted(examples, key=lambda x: len(x["labels"]) * shuffler.uniform(0.9, 1.1))
    cut = [ordered[first : first + BATCH] for first in range(0, len(ordered), BATCH)]
    return shuffler.sample(cut, len(cut))


def weight_groups(model, rate, frozen_layers):
    if frozen_layers is None:
        return model.parameters()
    encoder = model.base_model
    for part in (encoder.embeddings, encoder.encoder.layer[:frozen_layers]):
        part.requires_grad_(False)
    return [
        {"params": encoder.encoder.layer[frozen_layers:].parameters()},
        {"params": model.classifier.parameters(), "lr": 10 * rate},
    ]


def run(parts, rate, epochs, name=NAME, frozen_layers=None):
    torch.manual_seed(0)
    shuffler = random.Random(0)
    started = time.perf_counter()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name,
        id2label=dict(enumerate(TAGS)),
        attn_implementation=attention_kind(torch.device("cpu")),
    )
    examples = [encode(post, tokenizer) for post in parts["train"]]
    collate = transformers.DataCollatorForTokenClassification(tokenizer)
    optimiser = torch.optim.AdamW(weight_groups(model, rate, frozen_layers), rate, fused=True)
    steps = epochs * -(-len(examples) // BATCH)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    curve, weights, choosing = [], None, 0
    for epoch in range(epochs):
        for batch in batches(examples, shuffler):
            with mixed_precision(model.device):
                loss = model.train()(**collate(batch)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        paused = time.perf_counter()
        if epoch in range(epochs - 1, epochs // 2 - 1, -2):
            curve.append(score(model, tokenizer, parts["dev"])["f1"])
            if curve[-1] > max(curve[:-1], default=-1):
                weights = {x: y.clone() for x, y in model.named_parameters() if y.requires_grad}
        choosing += time.perf_counter() - paused
    seconds = round(time.perf_counter() - started - choosing, 1)
    model.load_state_dict(weights, strict=False)
    training = {"dev_f1": max(curve), "dev_curve": curve, "seconds": seconds}
    return score(model, tokenizer, parts["test"]) | training


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--labels", type=int, help="default: the few-shot split's")
    parser.add_argument("--rates", nargs="+", type=float, default=[5e-5, 1e-4])
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--model", default=NAME)
    parser.add_argument("--frozen-layers", type=int, help="default: every weight is trained")
    options = parser.parse_args()
    recipe = options.epochs, options.model, options.frozen_layers
    transformers.logging.set_verbosity_error()

    tried, results = Results("tagger-tuning"), Results("tagger")
    for corpus in options.corpora:
        rates = options.rates
        for split in options.splits or splits_of(options.data, corpus):
            parts = load(options.data, corpus, split, options.labels)
            key = f"tagger-{len(parts['train'])} {corpus} {split}"
            runs = {x: tried.get(f"{key} {x}", run, parts, x, *recipe) for x in rates}
            rates = [max((result["dev_f1"], rate) for rate, result in runs.items())[1]]
            results.get(f"{key} 0", dict, runs[rates[0]] | {"rate": rates[0]})
    results.print_summary()


if __name__ == "__main__":
    main()
