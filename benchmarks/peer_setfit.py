"""SetFit ABSA on labeler's labels. It needs an environment of its own:

    pip install 'setfit[absa]' 'transformers<5'     # and spaCy's en_core_web_sm
    python benchmarks/peer_setfit.py DATA

spaCy proposes noun chunks, one SetFit model keeps the aspects, and another gives their sentiment.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

from corpora import Results, load, peer_scores, splits_of
from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

BODY = "sentence-transformers/all-MiniLM-L6-v2"


def rows_of(posts):
    for post in posts:
        for aspect in post["aspects"]:
            text, start = post["text"], aspect["start"]
            span = text[start : aspect["end"]]
            ordinal = text[:start].count(span)
            yield {"text": text, "span": span, "label": aspect["sentiment"], "ordinal": ordinal}


def located(post, found):
    """SetFit names a span by its words, so each gets the benefit of the doubt about its place."""
    starts = {aspect["start"] for aspect in post["aspects"]}
    aspects = {}
    for each in found:
        places = (x.span() for x in re.finditer(re.escape(each["span"]), post["text"]))
        free = [place for place in places if place not in aspects]
        if free:
            aspects[max(free, key=lambda place: place[0] in starts)] = each["polarity"]
    return [(*place, sentiment) for place, sentiment in aspects.items()]


def run(parts, steps):
    started = time.perf_counter()
    model = AbsaModel.from_pretrained(BODY, BODY, spacy_model="en_core_web_sm")
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, max_steps=steps, save_strategy="no", report_to="none")
        examples = Dataset.from_list(list(rows_of(parts["train"])))
        AbsaTrainer(model, args=arguments, train_dataset=examples).train()
    seconds = round(time.perf_counter() - started, 1)
    test = parts["test"]
    found = model.predict([post["text"] for post in test])
    return peer_scores(test, list(map(located, test, found))) | {"seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--steps", type=int, default=200, help="for each of its two models")
    options = parser.parse_args()

    results = Results("setfit")
    for corpus in options.corpora:
        for split in options.splits or splits_of(options.data, corpus):
            parts = load(options.data, corpus, split)
            results.get(f"setfit {corpus} {split} 0", run, parts, options.steps)
    results.print_summary()


if __name__ == "__main__":
    main()
