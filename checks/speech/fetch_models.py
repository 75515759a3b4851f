"""Fetches the speech models of the tests into a folder: fetch_models.py FOLDER.

Whisper is taken from its makers' repository, and converted to the file that whisper-cli loads.
"""

import json
import shutil
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

WHISPER = "openai/whisper-tiny"
VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# From the words of a tensor's name on the hub to those in a ggml file.
GGML_WORDS = {
    "layers": "blocks",
    "self_attn": "attn",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn": "cross_attn",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_tokens": "token_embedding",
}


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def whisper_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(WHISPER, name)).read_bytes())


def header() -> Iterator[bytes]:
    config = whisper_json("config.json")
    yield b"lmgg" + integers(config["vocab_size"])
    for half, positions in [("encoder", "source"), ("decoder", "target")]:
        yield integers(config[f"max_{positions}_positions"], config["d_model"])
        yield integers(config[f"{half}_attention_heads"], config[f"{half}_layers"])
    yield integers(config["num_mel_bins"], 1)  # 1: the matrices are 16-bit floats.
    filters = np.array(whisper_json("preprocessor_config.json")["mel_filters"], "<f4")
    yield integers(*filters.shape) + filters.tobytes()


def vocabulary() -> Iterator[bytes]:
    # The hub spells each byte that is not visible in Latin-1 as a character from U+0100 on.
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    to_latin_1 = dict(enumerate(hidden, start=256))
    numbers: dict[str, int] = whisper_json("vocab.json")
    yield integers(len(numbers))
    for token in sorted(numbers, key=numbers.__getitem__):
        raw = token.translate(to_latin_1).encode("latin-1")
        yield integers(len(raw)) + raw


def ggml_name(name: str) -> str:
    _, half, *words = name.split(".")
    match words:
        case ["embed_positions", _]:
            return f"{half}.positional_embedding"
        case ["layer_norm", part]:
            return f"{half}.{'ln_post' if half == 'encoder' else 'ln'}.{part}"
        case _:
            return ".".join([half, *(GGML_WORDS.get(word, word) for word in words)])


def tensor(name: str, values: NDArray[np.float32]) -> bytes:
    is_half = values.ndim > 1 and name.endswith(".weight")
    is_column = name.startswith("encoder.conv") and name.endswith(".bias")
    innermost_first = (1, values.size) if is_column else values.shape[::-1]
    description = integers(len(innermost_first), len(name), is_half, *innermost_first)
    return description + name.encode() + values.astype("<f2" if is_half else "<f4").tobytes()


def ggml_file() -> Iterator[bytes]:
    yield from header()
    yield from vocabulary()
    for name, values in load_file(hf_hub_download(WHISPER, "model.safetensors")).items():
        if name.startswith("model."):
            yield tensor(ggml_name(name), values)


def main(folder: Path) -> None:
    for ending in ["", ".json"]:
        shutil.copyfile(hf_hub_download(VOICES, VOICE + ending), folder / f"voice.onnx{ending}")
    # Without its random variation, the voice says a sentence the same way in every run.
    settings = json.loads((folder / "voice.onnx.json").read_text())
    settings["inference"] |= {"noise_scale": 0, "noise_w": 0}
    (folder / "voice.onnx.json").write_text(json.dumps(settings))
    # Last and by renaming, since its presence says that all is there.
    draft = folder / "ggml-tiny.draft"
    with draft.open("wb") as file:
        file.writelines(ggml_file())
    draft.rename(folder / "ggml-tiny.bin")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
