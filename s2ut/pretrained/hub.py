"""Loading a model by hub name or folder, with one clear error and no fallback."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from s2ut.errors import UserError
from s2ut.formats.files import file_digest, fingerprint


@contextmanager
def loading(name: str, setting: str) -> Iterator[None]:
    """Turn any failure to fetch or open a model into an error that names it and its setting."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the hub, transformers and ONNX share no base class
        reason = str(error).strip().split("\n")[0]
        if name.startswith(("/", ".")) and not Path(name).exists():
            reason = "no such folder"
        raise UserError(
            f"Can't load {name}, which {setting} asks for: {reason}\n"
            f"Check the name and the network, or set {setting} to a copy on disk."
        ) from error


def is_hub_name(path: Path) -> bool:
    """`owner/model`, unless `owner` is a folder, or the usual one for runs.

    A mistyped run must not fetch a stranger's model.
    """
    looks_so = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path.as_posix(), re.ASCII)
    return bool(looks_so) and not path.parent.exists() and path.parts[0] != "exp"


def download(name: str, mark: str, called: str) -> Path:
    """The folder of a hub repository, which is fetched only if it has the file `mark`."""
    from huggingface_hub import hf_hub_download, snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        hf_hub_download(name, mark)
        return Path(snapshot_download(name))
    except Exception as error:  # the hub's errors and its HTTP library's share no base class
        reason = str(error).strip().split("\n")[0]
        raise UserError(
            f"{called} is no folder, and the hub has no s2ut model of that name ({reason})"
        ) from error


def transformers() -> Any:
    """The library, without its reports on unused heads and its bars for local files."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_part(part_class: Any, name: str, **options: Any) -> Any:
    """`from_pretrained`, which alone would offer to run any code that comes with the model."""
    return part_class.from_pretrained(name, trust_remote_code=False, **options)


def load_weights(model_class: Any, name: str, **options: Any) -> Any:
    """A model in fp32. `from_pretrained` alone would fill missing weights with random ones."""
    model, report = load_part(
        model_class, name, dtype="float32", output_loading_info=True, **options
    )
    # That one vector serves only pretraining, and many checkpoints leave it out.
    if missing := sorted(k for k in report["missing_keys"] if "masked_spec_embed" not in k):
        raise ValueError(f"it lacks {len(missing)} weights of {type(model).__name__}: {missing[0]}")
    return model


def public_name(name: str) -> str:
    """What a model is called in files that get shared: a hub name, or a folder's last part."""
    engine, colon, rest = name.partition(":")
    if colon and engine == "piper":
        return f"piper:{public_name(rest)}"
    return Path(name).resolve().name if Path(name).exists() else name


@cache
def _digest(path: Path, _size: int, _modified: int) -> str:
    return file_digest(path)


def identity(name: str) -> str:
    """What tells this model from any other: a hub name, or the contents of a folder."""
    if not Path(name).is_dir():
        return name
    folder = Path(name, "model") if Path(name, "model").is_dir() else Path(name)  # within a run
    files = sorted(p for p in folder.iterdir() if p.suffix in (".json", ".safetensors", ".bin"))
    return fingerprint([_digest(p, p.stat().st_size, p.stat().st_mtime_ns) for p in files])
