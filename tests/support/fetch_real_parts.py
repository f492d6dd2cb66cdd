"""Installs the real programs and models that tests run, and makes GGUF files of SmolLM2."""

import json
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from huggingface_hub import snapshot_download

from tests.support.needs import PARTS

MODELS = {"135M": ["F16", "Q8_0", "Q4_0"], "360M": ["Q8_0"]}
FROM_CONDA = {
    "llama/bin/llama-server": "llama.cpp=9222=cpu*",
    "node20/bin/node": "nodejs=20",
    "node24/bin/node": "nodejs=24",
    "powershell/bin/pwsh": "powershell",
    "python313/bin/python3.13": "python=3.13",
}
FROM_NPM = {
    "claude/node_modules/.bin/claude": ["@anthropic-ai/claude-code@2.1.358"],
    "gemini/node_modules/.bin/gemini": ["@google/gemini-cli@0.72.0"],
    "codex/node_modules/.bin/codex": ["@openai/codex@0.177.3"],
    "grafana/node_modules/.bin/tsc": ["@grafana/schema@11.6.0", "typescript@5.8.3"],
    "node/node_modules/ws": [
        "openai@6.49.0",
        "@anthropic-ai/sdk@1.25.0",
        "@google/genai@2.32.0",
        "ws@8",
    ],
}


def install_programs():
    for proof, package in FROM_CONDA.items():
        if not (PARTS / proof).exists():
            prefix = PARTS / proof.partition("/")[0]
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
            subprocess.run([*create, "--channel", "conda-forge", package], check=True)
    for proof, packages in FROM_NPM.items():
        if not (PARTS / proof).exists():
            prefix = PARTS / proof.partition("/")[0]
            install = ["npm", "install", "--silent", "--no-audit", "--prefix", prefix]
            subprocess.run([*install, *packages], check=True)


def describe_model(writer, config):
    for add, key in (
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def describe_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_rotary_halves(matrix, head_size):
    """Transformers rotates dimension i with i + half; llama.cpp rotates neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return matrix.reshape(-1, head_size, matrix.shape[1])[:, order].reshape(matrix.shape)


def add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with SafetensorsLocal(folder / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            assert tensor.dtype == "BF16"
            weights = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType.BF16)
            weights = weights.reshape(tensor.shape)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = interleave_rotary_halves(weights, head_size)
            precision = np.float32 if weights.ndim == 1 else np.float16
            writer.add_tensor(names.get_name(name, [".weight"]), weights.astype(precision))


def convert(size, destination):
    repository = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    folder = Path(snapshot_download(repository, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(destination, "llama")
    describe_model(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main():
    PARTS.mkdir(parents=True, exist_ok=True)
    install_programs()
    files = ["onnx/model.onnx", "tokenizer.json"]
    snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files, local_dir=PARTS / "embedder")
    for size, formats in MODELS.items():
        missing = [name for name in formats if not (PARTS / f"{size}-{name}.gguf").exists()]
        if not missing:
            continue
        with tempfile.TemporaryDirectory(dir=PARTS) as scratch:
            full, draft = Path(scratch, "full.gguf"), Path(scratch, "draft.gguf")
            convert(size, full)
            for name in missing:
                quantize = [PARTS / "llama/bin/llama-quantize", full, draft, name]
                subprocess.run(quantize, check=True, capture_output=True)
                draft.rename(PARTS / f"{size}-{name}.gguf")


if __name__ == "__main__":
    main()
