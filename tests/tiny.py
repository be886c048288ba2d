"""Real transformers, small enough to train in a second."""

import json
import tomllib
from types import SimpleNamespace

from support import LABELLED, pool


def build_tiny_models(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = _tokenizer()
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
    t5 = transformers.T5Config(
        vocab_size=len(tokenizer),
        d_model=64,
        d_kv=16,
        d_ff=64,
        num_layers=2,
        num_heads=2,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=tokenizer.pad_token_id,
    )
    entity_tagger = _entity_tagger(tokenizer)
    encoder = transformers.RobertaModel(_roberta(tokenizer), add_pooling_layer=False)
    encoder.load_state_dict(entity_tagger.roberta.state_dict())
    text_models = {
        "backbone": transformers.BartModel(bart),
        "sentiment": transformers.T5ForConditionalGeneration(t5),
        "entity_tagger": entity_tagger,
        "tagger": encoder,
    }
    for name, model in text_models.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)

    resnet = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(resnet).save_pretrained(folder / "image_encoder")
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    processor.save_pretrained(folder / "image_encoder")
    _save_vlm(folder / "vlm")
    return SimpleNamespace(**{each.name: str(each) for each in folder.iterdir()})


def settings_for(tiny_models, epochs=40):
    """A labeler.toml with which a retrain takes a few seconds."""
    return f"""
        [scheme]
        aspects = "names"
        [model]
        backbone = {json.dumps(tiny_models.backbone)}
        image_encoder = {json.dumps(tiny_models.image_encoder)}
        captioner = ""
        [teachers]
        tagger = {json.dumps(tiny_models.tagger)}
        entity_tagger = {json.dumps(tiny_models.entity_tagger)}
        sentiment = {json.dumps(tiny_models.sentiment)}
        categories = {json.dumps(tiny_models.backbone)}
        [context]
        generator = {json.dumps(tiny_models.vlm)}
        max_tokens = 8
        [training]
        epochs = {epochs}
        max_steps = 150
        batch_size = 8
        learning_rate = 2e-3
        [loop]
        min_dev_posts = 5
    """


def as_variables(settings):
    sections = tomllib.loads(settings).items()
    return {f"LABELER_{x}__{name}".upper(): str(z) for x, y in sections for name, z in y.items()}


def _save_vlm(folder):
    import transformers

    tokenizer = _tokenizer()
    tokenizer.add_tokens([" Positive", " Neutral", " Negative"])
    processor = transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 32}),
        tokenizer,
        image_seq_len=4,
        chat_template="{% for part in messages[0].content %}{{ part.text or '<image>' }}"
        "{% endfor %}<end_of_utterance>",
    )
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    small |= {"num_attention_heads": 2, "initializer_range": 0.3}
    config = transformers.Idefics3Config(
        vision_config=small | {"image_size": 32, "patch_size": 8},
        text_config=small | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id},
        image_token_id=processor.image_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    transformers.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def _tokenizer():
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    trainer = ByteLevelBPETokenizer()
    trainer.train_from_iterator(
        [" " + each["text"] for each in LABELLED] + [" positive neutral negative"],
        vocab_size=400,
        min_frequency=1,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        show_progress=False,
    )
    learnt = json.loads(trainer.to_str())["model"]
    merges = [tuple(pair) for pair in learnt["merges"]]
    return transformers.BartTokenizer(vocab=learnt["vocab"], merges=merges)


def _roberta(tokenizer, **options):
    import transformers

    return transformers.RobertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        **options,
    )


def _entity_tagger(tokenizer):
    """Pretrained, like the real one: it takes capitalised words for places."""
    import torch
    import transformers

    tags = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    config = _roberta(tokenizer, id2label=dict(enumerate(tags)))
    model = transformers.RobertaForTokenClassification(config)
    texts = [" " + each["text"] for each in LABELLED + pool(30)]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    words = [tokenizer.decode([token]).strip() for token in range(len(tokenizer))]
    tag_of = torch.tensor([2 if x == "York" else int(x.istitle()) for x in words])
    optimiser = torch.optim.AdamW(model.parameters(), 1e-2)
    for _ in range(40):
        model(**batch, labels=tag_of[batch["input_ids"]]).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return model
