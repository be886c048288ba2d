"""Posts and tiny real models for the tests."""

import json
import re
import time
from itertools import product
from types import SimpleNamespace

from labeler import Aspect, Post, Sentiment

_MARKS = {"+": "POS", "=": "NEU", "-": "NEG"}


def record(marked, **fields):
    """A JSON Lines record from a text such as `Loved [Paris+]`."""
    text, aspects = "", []
    for part in re.split(r"(\[.*?[-+=]\])", marked):
        if part.startswith("["):
            span = {"start": len(text), "end": len(text) + len(part) - 3}
            aspects.append(span | {"text": part[1:-2], "sentiment": _MARKS[part[-2]]})
            part = part[1:-2]
        text += part
    return {"text": text, "aspects": aspects, **fields}


def post(marked, **fields):
    parsed = record(marked)
    aspects = (Aspect(x["start"], x["end"], Sentiment(x["sentiment"])) for x in parsed["aspects"])
    return Post("", parsed["text"], aspects=tuple(aspects), **fields)


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records), "utf-8")
    return path


def wait_for(condition, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return value


PLACES = ["Paris", "Oslo", "Rome", "Lima", "Cairo", "New York"]
PATTERNS = ["we love [{}+]", "we hate [{}-]", "off to [{}=]", "love [{}+] but hate [Leeds-]"]
MARKED = [pattern.format(place) for pattern, place in product(PATTERNS, PLACES)]
MARKED += ["good morning", "good night", "we are off", "nothing today"]
LABELLED = [record(marked, id=f"labelled-{index}") for index, marked in enumerate(MARKED)]


def pool(size):
    """Unlabelled train posts, some like the labelled ones and some ambiguous."""
    verbs = ["we love", "we hate", "off to", "hate love", "we see"]
    return [
        {"id": f"pool-{n}", "text": f"{verbs[n % 5]} {PLACES[n % 6]} day {n}", "split": "train"}
        for n in range(size)
    ]


def build_tiny_models(folder):
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    torch.manual_seed(0)
    trainer = ByteLevelBPETokenizer()
    trainer.train_from_iterator(
        [" " + each["text"] for each in LABELLED],
        vocab_size=400,
        min_frequency=1,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        show_progress=False,
    )
    learnt = json.loads(trainer.to_str())["model"]
    merges = [tuple(pair) for pair in learnt["merges"]]
    tokenizer = transformers.BartTokenizer(vocab=learnt["vocab"], merges=merges)
    bart = transformers.BartConfig(
        vocab_size=len(tokenizer),
        d_model=48,
        encoder_layers=1,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        dropout=0.0,
        init_std=0.1,
    )
    tokenizer.save_pretrained(folder / "bart")
    transformers.BartModel(bart).save_pretrained(folder / "bart")

    resnet = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(resnet).save_pretrained(folder / "resnet")
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    processor.save_pretrained(folder / "resnet")
    return SimpleNamespace(backbone=str(folder / "bart"), image_encoder=str(folder / "resnet"))
