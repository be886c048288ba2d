"""The protobuf messages of an ONNX graph.

Importing `onnx` takes longer than loading a model, since it teaches numpy a dozen new types. So
only the module that defines its messages is loaded.
"""

from collections.abc import Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from labeler.backends.gmp.batch import Array


def _message_types() -> Any:
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("No module named 'onnx.onnx_ml_pb2'", name="onnx")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


_onnx = _message_types()


def _element(kind: Any) -> int:
    name = np.dtype(kind).name
    return int(getattr(_onnx.TensorProto, "FLOAT" if name == "float32" else name.upper()))


def value(name: str, kind: type) -> Any:
    """An input or an output, of any shape."""
    return _onnx.ValueInfoProto(name=name, type={"tensor_type": {"elem_type": _element(kind)}})


def tensor(name: str, values: Array, *, is_external: bool = False) -> Any:
    message = _onnx.TensorProto(name=name, data_type=_element(values.dtype), dims=values.shape)
    if is_external:
        message.data_location = _onnx.TensorProto.EXTERNAL
        message.external_data.add(key="location", value=name)
    else:
        message.raw_data = values.tobytes()
    return message


def node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], domain: str = "", **options: Any
) -> Any:
    message = _onnx.NodeProto(op_type=operator, input=inputs, output=outputs, domain=domain)
    for name, given in options.items():
        match given:
            case int():
                message.attribute.add(name=name, type="INT", i=int(given))
            case float():
                message.attribute.add(name=name, type="FLOAT", f=given)
            case str():
                message.attribute.add(name=name, type="STRING", s=given.encode())
            case _:
                message.attribute.add(name=name, type="INTS", ints=given)
    return message


def serialised_model(versions: dict[str, int], **graph: Sequence[Any]) -> bytes:
    """`versions` are those of the operators, by their domain."""
    operators = [{"domain": domain, "version": version} for domain, version in versions.items()]
    model = _onnx.ModelProto(ir_version=8, opset_import=operators, graph={"name": "gmp", **graph})
    return bytes(model.SerializeToString())
