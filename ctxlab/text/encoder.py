"""Runs a BERT-style checkpoint without torch: its safetensors weights become an int8 ONNX Runtime graph.

Publishers do not all ship an ONNX file, and the embedding table (most of a multilingual model) stays on disk,
where only the rows in use are read.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer

from ctxlab.errors import ModelError
from ctxlab.text.memo import remembered

MAX_TOKENS = 256
_SHARED_BYTES = 400  # facts and recall both read a text this short, so its states are kept
_WEIGHT_RANGE = 63  # seven bits: eight would saturate on x86 processors that lack VNNI


class Encoder:
    def __init__(self, name: str, *, mean_pooled: bool = False) -> None:
        """`mean_pooled` is for a model known to be so, whose other files then need not be fetched."""
        try:
            self._first_token = not mean_pooled and _pools_first_token(name)
            config = json.loads(Path(_fetch(name, "config.json")).read_text(encoding="utf-8"))
            if config.get("model_type") != "bert":
                raise ValueError(f"its type is {config.get('model_type')!r}, and only 'bert' models run here")
            self.tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json"))
            self._file = safe_open(_fetch(name, "model.safetensors"), framework="numpy")
        except (OSError, ValueError) as error:
            raise ModelError(
                f"cannot load the embedder {name!r}: {str(error).splitlines()[0]} "
                "(Policy(embedder='none') needs no download)"
            ) from error
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self._prefix = "bert." if "bert.embeddings.word_embeddings.weight" in self._file.keys() else ""  # noqa: SIM118
        self._words = self._file.get_slice(f"{self._prefix}embeddings.word_embeddings.weight")
        self._positions = self.weight("embeddings.position_embeddings.weight")
        self._segments = self.weight("embeddings.token_type_embeddings.weight")
        layers = config["num_hidden_layers"]
        halves = range(layers // 2 + 1), range(layers // 2 + 1, layers)
        self._lower, self._upper = (_session(_Graph(self, config).build(half)) for half in halves)

    def weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._file.get_tensor(self._prefix + name), dtype=np.float32)

    def pooled(self, text: str) -> NDArray[np.float32]:
        """The text's vector. A text runs alone, so its neighbours in a batch cannot change its rounding."""
        states = self._upper.run(None, {"x": self.states(text)[None]})[0][0]
        return np.asarray(states[0] if self._first_token else states.mean(axis=0))

    def states(self, text: str) -> NDArray[np.float32]:
        """A row for each token, from the middle layer."""
        return (
            _lower_states(self, text) if len(text.encode(errors="replace")) <= _SHARED_BYTES else self.run_lower(text)
        )

    def run_lower(self, text: str) -> NDArray[np.float32]:
        encoded = self.tokenizer.encode(text)
        words = np.concatenate([self._words[token : token + 1] for token in encoded.ids], dtype=np.float32)
        summed = words + self._positions[: len(words)] + self._segments[0]
        return np.asarray(self._lower.run(None, {"x": summed[None]})[0][0])


_lower_states = remembered(256)(Encoder.run_lower)


def _session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # texts are short, so threads pay off across texts and not within one
    # On a CPU, the fused sum and normalisation take four times as long as the two apart.
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


def is_on_disk(name: str) -> bool:
    """Whether a hub model loads with no download."""
    return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def _pools_first_token(name: str) -> bool:
    """Read what a sentence-transformers model declares, and refuse what would give other vectors than its own."""
    if any(_declared(name, "config_sentence_transformers.json").get("prompts", {}).values()):
        raise ValueError("it needs a prefix before queries or passages, and ctxlab adds none.")
    if any(module["type"].endswith("Dense") for module in _declared(name, "modules.json")):
        raise ValueError("it has a dense layer after its pooling, which ctxlab does not run.")
    pooling = _declared(name, "1_Pooling/config.json")
    modes = [
        key.removeprefix("pooling_mode_") for key, on in pooling.items() if key.startswith("pooling_") and on is True
    ]
    mode = pooling.get("pooling_mode") or "+".join(modes) or "mean"
    if mode not in ("mean", "mean_tokens", "cls", "cls_token"):
        raise ValueError(f"its pooling is {mode}, and only mean and CLS pooling run here.")
    return bool(mode.startswith("cls"))


def _declared(name: str, file: str) -> Any:
    try:
        return json.loads(Path(_fetch(name, file)).read_text(encoding="utf-8"))
    except LocalEntryNotFoundError:  # offline, so whether the model has this file is not known
        raise
    except (EntryNotFoundError, FileNotFoundError):
        return {}


def _fetch(name: str, file: str) -> str:
    """The hub is asked only about a file of which its cache knows nothing."""
    if Path(name).is_dir():
        return str(Path(name, file))
    if (cached := try_to_load_from_cache(name, file)) is None:
        return hf_hub_download(name, file)
    if not isinstance(cached, str):
        raise FileNotFoundError(f"it has no {file}.")
    return cached


class _Graph:
    def __init__(self, encoder: Encoder, config: dict[str, Any]) -> None:
        self.weight, self.config = encoder.weight, config
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def build(self, layers: range) -> bytes:
        x = self.node("Identity", ["x"]) if layers.start else self.norm("x", "embeddings")
        for number in layers:
            layer = f"encoder.layer.{number}"
            projected = [self.dense(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
            heads = self.config["num_attention_heads"]
            attended = self.node("MultiHeadAttention", projected, domain="com.microsoft", num_heads=heads)
            x = self.output(attended, x, f"{layer}.attention.output")
            widened = self.node("Gelu", [self.dense(x, f"{layer}.intermediate.dense")], domain="com.microsoft")
            x = self.output(widened, x, f"{layer}.output")
        shape = [1, "tokens", self.config["hidden_size"]]
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("x", x)]
        graph = helper.make_graph(self.nodes, "encoder", *ends, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def node(self, operator: str, inputs: Sequence[str | NDArray[Any]], **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := f"node{len(self.nodes)}"], **attributes))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return name

    def dense(self, x: str, name: str) -> str:
        weight = self.weight(f"{name}.weight").T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-8) / _WEIGHT_RANGE
        rounded, bias = np.rint(weight / scale).astype(np.int8), self.weight(f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", [x, rounded, scale, "", bias], domain="com.microsoft")

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weight(f"{name}.LayerNorm.weight"), self.weight(f"{name}.LayerNorm.bias")
        return self.node("LayerNormalization", [x, scale, bias], epsilon=self.config["layer_norm_eps"])

    def output(self, x: str, residual: str, name: str) -> str:
        return self.norm(self.node("Add", [self.dense(x, f"{name}.dense"), residual]), name)
