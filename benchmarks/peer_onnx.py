"""The peer for speed: a RoBERTa tagger in int8 on ONNX Runtime, with its posts sorted by length.

It is made as ONNX Runtime's manual says: export, fuse the operators, quantise. Its tags are
untrained, which changes nothing in its speed. It stops at each token's tag, and builds no spans.
"""

import os

import numpy as np
from tokenizers import Tokenizer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

BATCH = 32


def build(folder):
    """`folder` also gets the tagger in float, for the stock pipeline."""
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model
    from peer_tagger import NAME, TAGS

    model = transformers.AutoModelForTokenClassification.from_pretrained(
        NAME, id2label=dict(enumerate(TAGS)), attn_implementation="eager"
    ).eval()
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(NAME).save_pretrained(folder)

    class Tagger(torch.nn.Module):
        """It takes a plain mask, and gives only the logits."""

        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, input_ids, attention_mask):
            hidden = (1.0 - attention_mask[:, None, None, :].float()) * -10000.0
            return self.model(input_ids=input_ids, attention_mask=hidden).logits

    names, example = ["input_ids", "attention_mask"], torch.ones(2, 8, dtype=torch.long)
    plain = str(folder / "float.onnx")
    torch.onnx.export(
        Tagger().eval(),
        (example * 5, example),
        plain,
        input_names=names,
        dynamic_axes={name: {0: "posts", 1: "tokens"} for name in names},
        opset_version=17,
        dynamo=False,
    )
    fused = optimize_model(plain, "bert", 12, 768, opt_level=0)
    counts = fused.get_fused_operator_statistics()
    print("The peer's fused operators:", {name: n for name, n in counts.items() if n})
    fused.save_model_to_file(plain)
    quantize_dynamic(plain, folder / "int8.onnx", extra_options={"DefaultTensorType": 1})
    (folder / "float.onnx").unlink()


class Peer:
    def __init__(self, folder, threads):
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(512)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(folder / "int8.onnx", options)

    def predict(self, texts):
        rows = [self.tokenizer.encode(text).ids for text in texts]
        order, tags = sorted(range(len(rows)), key=lambda n: len(rows[n])), {}
        for first in range(0, len(order), BATCH):
            batch = order[first : first + BATCH]
            ids = np.ones((len(batch), len(rows[batch[-1]])), np.int64)  # 1 is the padding
            for target, n in zip(ids, batch, strict=True):
                target[: len(rows[n])] = rows[n]
            inputs = {"input_ids": ids, "attention_mask": (ids != 1).astype(np.int64)}
            tags.update(zip(batch, self.session.run(None, inputs)[0].argmax(-1), strict=True))
        return [tags[n] for n in range(len(rows))]
