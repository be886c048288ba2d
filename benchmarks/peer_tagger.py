"""The peer that a Label Studio user builds today: RoBERTa with seven tags, in the stock pipeline.

    python benchmarks/peer_tagger.py DATA [--labels N]

It gets labeler's labels and dev posts, and the same bfloat16 arithmetic. The rate is chosen on the
dev posts of a corpus's first split, and each run keeps its best epoch on dev.
"""

import argparse
import copy
import random
import time
from pathlib import Path

import torch
import transformers
from corpora import Results, load, peer_scores, splits_of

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
    with torch.autocast("cpu", torch.bfloat16):
        found = tag([post["text"] for post in posts], batch_size=32)
    return peer_scores(
        posts, [[(x["start"], x["end"], x["entity_group"]) for x in y] for y in found]
    )


def run(parts, rate, epochs):
    torch.manual_seed(0)
    shuffler = random.Random(0)
    started = time.perf_counter()
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        NAME, id2label=dict(enumerate(TAGS))
    )
    examples = [encode(post, tokenizer) for post in parts["train"]]
    collate = transformers.DataCollatorForTokenClassification(tokenizer)
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    steps = epochs * -(-len(examples) // BATCH)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    best, weights, choosing = -1, None, 0
    for epoch in range(epochs):
        shuffler.shuffle(examples)
        for first in range(0, len(examples), BATCH):
            with torch.autocast("cpu", torch.bfloat16):
                loss = model.train()(**collate(examples[first : first + BATCH])).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        paused = time.perf_counter()
        if epoch >= epochs // 2 and (f1 := score(model, tokenizer, parts["dev"])["f1"]) > best:
            best, weights = f1, copy.deepcopy(model.state_dict())
        choosing += time.perf_counter() - paused
    seconds = round(time.perf_counter() - started - choosing, 1)
    model.load_state_dict(weights)
    return score(model, tokenizer, parts["test"]) | {"dev_f1": best, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--labels", type=int, help="default: the few-shot split's")
    parser.add_argument("--rates", nargs="+", type=float, default=[5e-5, 1e-4])
    parser.add_argument("--epochs", type=int, default=12)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()

    tried, results = Results("tagger-tuning"), Results("tagger")
    for corpus in options.corpora:
        rates = options.rates
        for split in options.splits or splits_of(options.data, corpus):
            parts = load(options.data, corpus, split, options.labels)
            key = f"tagger-{len(parts['train'])} {corpus} {split}"
            runs = {x: tried.get(f"{key} {x}", run, parts, x, options.epochs) for x in rates}
            rates = [max((result["dev_f1"], rate) for rate, result in runs.items())[1]]
            results.get(f"{key} 0", dict, runs[rates[0]] | {"rate": rates[0]})
    results.print_summary()


if __name__ == "__main__":
    main()
