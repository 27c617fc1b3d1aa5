"""Downloads SmolLM2-135M-Instruct, and writes it as the GGUF file that llama.cpp reads: `smollm2.py FILE`.

`make test-model` runs it in an environment of its own, since nothing else needs the `gguf` package.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  # it teaches NumPy the weights' type, bfloat16
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
SETTINGS = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "block_count": "num_hidden_layers",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
}


def add_vocabulary(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    controls = {token["id"] for token in tokenizer["added_tokens"]}
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    numbers = range(len(tokens))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens[n] for n in numbers])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in controls else gguf.TokenType.NORMAL for n in numbers]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer, folder, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # llama.cpp rotates neighbouring rows of a head, where the published model pairs its two halves.
    interleaved = np.arange(head_size).reshape(2, -1).T.ravel()
    for published, stored in load_file(folder / "model.safetensors").items():
        name, weights = names.get_name(published, [".weight"]), stored.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = np.concatenate(
                [head[interleaved] for head in np.split(weights, len(weights) // head_size)]
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def convert(target):
    folder, draft = Path(snapshot_download(MODEL, allow_patterns=FILES)), target.with_suffix(".part")
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(draft, "llama")
    for setting, key in SETTINGS.items():
        getattr(writer, f"add_{setting}")(config[key])
    add_vocabulary(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
