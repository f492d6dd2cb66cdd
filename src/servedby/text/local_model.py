"""Sentence embeddings from an ONNX model on this machine. It needs the `embeddings` extra."""

from pathlib import Path

from servedby.core.errors import SetupError

_FILES = ("onnx/model.onnx", "tokenizer.json")
_MAX_TOKENS = 256


class LocalModel:
    def __init__(self, source: str) -> None:
        """`source` is a folder, or a model's name on Hugging Face, which is downloaded once."""
        try:
            import onnxruntime
            from huggingface_hub import hf_hub_download
            from tokenizers import Tokenizer
        except ImportError:
            raise SetupError(
                "A local embedding model needs the embeddings extra: pip install '.[embeddings]'"
            ) from None
        try:
            weights, vocabulary = (
                str(Path(source, name)) if Path(source).is_dir() else hf_hub_download(source, name)
                for name in _FILES
            )
            self._tokenizer = Tokenizer.from_file(vocabulary).compile()
            self._session = onnxruntime.InferenceSession(weights)
        except Exception as error:  # noqa: BLE001 - these libraries raise plain Exceptions
            raise SetupError(
                f"probes.canary.embeddings: cannot load {' and '.join(_FILES)} of {source} "
                f"({type(error).__name__}). Name a folder or a Hugging Face model that has both."
            ) from None

    def embed(self, text: str) -> list[float]:
        """The mean of its tokens' vectors."""
        ids = list(self._tokenizer.encode(text, padding=None).ids)[:_MAX_TOKENS]
        inputs = {"input_ids": ids, "attention_mask": [1] * len(ids)}
        feed = {
            each.name: [inputs.get(each.name, [0] * len(ids))]
            for each in self._session.get_inputs()
        }
        vector: list[float] = self._session.run(None, feed)[0][0].mean(0).tolist()
        return vector
