"""Loads a transformers folder from the disk alone, and reads what it says of its input and its licence."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError, NotInstalledError, gist
from skytile_edge.formats.text import read_text
from skytile_edge.libraries import install_line, library
from skytile_export.models.onnx_file import read_processor


def load_network(folder: Path, kind: str, what: str) -> Any:
    """`kind` is its class in transformers. `what` is its name in messages."""
    network, loading = _load(folder, kind, what, output_loading_info=True, attn_implementation="eager")
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"{folder} has no weights for {missing[0]}. Give a whole, trained {what}.")
    return network.float().eval()


def tokenise(folder: Path, texts: Sequence[str], max_tokens: int) -> Any:
    """`input_ids` and `attention_mask`, padded to `max_tokens`."""
    if not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json")):
        raise InputError(f"{folder} has no tokenizer.json or vocab.json. Download the model's whole folder.")
    tokeniser = _load(folder, "AutoTokenizer", "tokeniser")
    for text, tokens in zip(texts, tokeniser(list(texts))["input_ids"], strict=True):
        if len(tokens) > max_tokens:
            raise InputError(
                f"The prompt {text!r} is {len(tokens)} tokens, and the model reads {max_tokens}."
            )
    tokens = tokeniser(list(texts), padding="max_length", max_length=max_tokens, return_tensors="pt")
    return {name: tokens[name] for name in ("input_ids", "attention_mask")}


def stated_by(folder: Path, config: dict[str, Any], **processor: Any) -> dict[str, Any]:
    """For `trace`. `processor` has the settings that hold where the folder has none."""
    card = folder / "README.md"
    licence = re.search(r"^license: *(\S+)", read_text(card), re.MULTILINE) if card.is_file() else None
    metadata = {"license": licence[1]} if licence else {}
    return {"metadata": metadata, "config": config, "processor": processor | read_processor(folder)}


def _load(folder: Path, kind: str, what: str, **options: Any) -> Any:
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    transformers = library("transformers")
    library("torch")
    transformers.logging.set_verbosity_error()
    try:
        loader = getattr(transformers, kind)
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except ImportError as error:  # DETR's backbone is timm's
        raise NotInstalledError(f"{gist(error)} Install it: {install_line('transformers')}") from None
    except Exception as error:  # its loaders raise many kinds
        raise InputError(f"{folder} does not load as a {what} ({gist(error)}).") from None
