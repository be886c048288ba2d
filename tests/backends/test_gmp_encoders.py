"""GMP on encoders other than BART's."""

import numpy as np
import pytest
import torch
import transformers
from gmp_support import ITEMS, assert_served_alike, fresh_model, settings_for, train

from labeler import LabelerError
from labeler.backends.gmp import recipes
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.calibration import calibrate
from labeler.backends.gmp.decoding import allowed_symbols, under_grammar
from labeler.backends.gmp.fast import load_for_serving
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.verdicts import softmax
from labeler.core.progress import silent


@pytest.fixture
def encoder(tiny_models, tmp_path):
    def saved(kind, **options):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_models.backbone)
        sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
        sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), initializer_range=0.1, **sizes, **options
        )
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / kind)
        tokenizer.save_pretrained(tmp_path / kind)
        return str(tmp_path / kind)

    return saved


@pytest.mark.parametrize("kind", ["bert", "distilbert", "xlm-roberta", "electra"])
def test_berts_kin_are_served_by_onnx_runtime(tiny_models, encoder, tmp_path, kind):
    backbone = encoder(kind, embedding_size=32)
    model = fresh_model(tiny_models, backbone=backbone, encoder_layers=2)
    assert_served_alike(model, tmp_path / "gmp")
    assert backbone not in (tmp_path / "gmp" / "config.json").read_text()
    assert not any("layer.2" in name for name in model.network.state_dict())


def test_an_encoder_learns_under_a_new_decoder_with_its_embeddings_frozen(tiny_models, encoder):
    items = ITEMS[::3]
    shape = {"backbone": encoder("xlm-roberta"), "encoder_layers": 1}
    model = train(items, tiny_models, epochs=100, rate=5e-4, **shape)
    assert not model.network.bart.shared.weight.requires_grad
    found = model.as_served(int8=True).predict(items)
    assert [x.likeliest for x in found] == [x.post.aspects for x in items]


@pytest.mark.parametrize("kind", ["mpnet", "deberta-v2"])
def test_an_encoder_of_another_kind_is_served_by_torch(tiny_models, encoder, tmp_path, kind):
    model = train(ITEMS, tiny_models, backbone=encoder(kind), epochs=2)
    calibrate(model, ITEMS[:8])
    model.save(tmp_path / "gmp")
    served = load_for_serving(tmp_path / "gmp")
    assert (type(served), served.architecture.int8) == (Gmp, False)
    expected = [x.missed for x in model.predict(ITEMS)]
    assert [x.missed for x in served.predict(ITEMS)] == pytest.approx(expected, abs=0.03)


def test_what_cannot_be_a_backbone_is_refused(tiny_models, encoder):
    reasons = {
        tiny_models.image_encoder: "neither BART nor",
        tiny_models.sentiment: "neither BART nor",
        encoder("albert", embedding_size=8): "narrower",
    }
    for backbone, reason in reasons.items():
        with pytest.raises(LabelerError, match=rf"{reason}.*model\.backbone"):
            fresh_model(tiny_models, backbone=backbone)
    with pytest.raises(LabelerError, match="needs BART"):
        recipes.paper(ITEMS, [], settings_for(tiny_models, backbone=tiny_models.tagger), silent)


def test_the_ordered_pointer_asks_of_each_word_in_turn():
    design = Architecture(ordered_pointer=True)
    logits = np.tile([7, 7, 7, 7, *np.log([1 / 4, 1, 9]), 7], (1, 2, 1))  # 20%, 50% and 90%
    allowed = allowed_symbols(np.array([[4]]), np.array([[True, True, True, False]]), design)
    starts, ends = softmax(under_grammar(logits, allowed, design, np))[0]
    assert starts == pytest.approx([0.8 * 0.5 * 0.1, 0, 0, 0, 0.2, 0.8 * 0.5, 0.8 * 0.5 * 0.9, 0])
    assert ends == pytest.approx([0, 0, 0, 0, 0.5, 0.5 * 0.1, 0.5 * 0.9, 0])
