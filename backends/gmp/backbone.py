"""The pretrained part of GMP: BART, or any other encoder under a new decoder of BART's kind."""

from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, BartConfig, BartModel
from transformers.models.bart.modeling_bart import BartDecoder

from labeler.backends.gmp.bert_as_bart import other_encoder
from labeler.backends.runtime import loading, pretrained
from labeler.settings import ModelSettings


class EncoderAndDecoder(nn.Module):
    """It has the parts of a `BartModel`, and like that is fed embeddings and never tokens."""

    def __init__(self, encoder: Any, config: BartConfig) -> None:
        super().__init__()
        self.config = config
        self.shared = encoder.get_input_embeddings()
        encoder.set_input_embeddings(nn.Identity())
        if getattr(encoder, "pooler", None):
            encoder.pooler = None
        self.encoder = encoder
        without_words = {"vocab_size": 1, "pad_token_id": 0}
        self.decoder = BartDecoder(BartConfig.from_dict(config.to_dict() | without_words))
        del self.decoder.embed_tokens
        # Its states are multiplied by the encoder's, so at full size it would start out certain.
        last: Any = self.decoder.layers[-1]
        nn.init.constant_(last.final_layer_norm.weight, self.shared.embedding_dim**-0.5)


Backbone = BartModel | EncoderAndDecoder


def pretrained_backbone(settings: ModelSettings) -> tuple[Backbone, Any]:
    """With its tokenizer. A new decoder draws on torch's random state."""
    with loading(settings.backbone, "Check the setting model.backbone.") as source:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        is_bart = isinstance(config, BartConfig)
        if not is_bart and (config.is_encoder_decoder or not hasattr(config, "vocab_size")):
            raise ValueError("it is neither BART nor an encoder of text, such as XLM-R")
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        layers = config.num_hidden_layers
        config.num_hidden_layers = min(settings.encoder_layers or layers, layers)
        asked = settings.decoder_layers
        if asked == "auto":
            asked = 2 if is_bart else 1
        if is_bart:
            most = config.decoder_layers
            config.decoder_layers = min(asked or most, most)
            return pretrained(BartModel, source, config=config, dtype=torch.float32), tokenizer
        encoder = pretrained(AutoModel, source, config=config, dtype=torch.float32)
        whole = _with_decoder(encoder, tokenizer, asked or 1)
        return EncoderAndDecoder(encoder, whole), tokenizer


def _with_decoder(encoder: Any, tokenizer: Any, layers: int) -> BartConfig:
    own = encoder.config
    if encoder.get_input_embeddings().embedding_dim != own.hidden_size:
        raise ValueError("its embeddings are narrower than its layers, and GMP mixes the two")
    if None in (tokenizer.cls_token_id, tokenizer.sep_token_id):
        raise ValueError("its tokenizer does not mark a text's start and end, as an encoder's does")
    config = BartConfig(
        vocab_size=own.vocab_size,
        d_model=own.hidden_size,
        encoder_layers=own.num_hidden_layers,
        encoder_attention_heads=own.num_attention_heads,
        decoder_layers=layers,
        decoder_attention_heads=own.num_attention_heads,
        decoder_ffn_dim=2 * own.hidden_size,
        bos_token_id=tokenizer.cls_token_id,
        eos_token_id=tokenizer.sep_token_id,
        decoder_start_token_id=tokenizer.sep_token_id,
    )
    # Without the folder that it came from, which is private.
    config.other_encoder = {x: y for x, y in own.to_dict().items() if x != "_name_or_path"}
    return config


def empty_backbone(config: BartConfig) -> Backbone:
    """For saved weights to be put in."""
    if other := other_encoder(config):
        encoder = AutoModel.from_config(AutoConfig.for_model(**other), trust_remote_code=False)
        return EncoderAndDecoder(encoder, config)
    bart = BartModel(config)
    if neurons := getattr(config, "neurons", None):
        set_neurons(bart, neurons)
    return bart


def feed_forward_layers(bart: BartModel) -> list[Any]:
    return [*bart.encoder.layers, *bart.decoder.layers]


def set_neurons(bart: BartModel, counts: list[int]) -> None:
    """Give each layer a new feed-forward part of its own size, which BART's settings cannot."""
    bart.config.neurons, width = counts, bart.shared.embedding_dim
    for layer, count in zip(feed_forward_layers(bart), counts, strict=True):
        layer.fc1 = nn.Linear(width, count, device=bart.device)
        layer.fc2 = nn.Linear(count, width, device=bart.device)


def lower_parts(backbone: Backbone) -> list[nn.Module]:
    """The embeddings, and the lowest third of the encoder's layers."""
    encoder, count = backbone.encoder, backbone.config.encoder_layers or 0
    lists = (x for x in encoder.modules() if isinstance(x, nn.ModuleList) and len(x) == count)
    embeddings = (part for name, part in encoder.named_children() if "embed" in name)
    return [backbone.shared, *embeddings, *next(lists, nn.ModuleList())[: count // 3]]
