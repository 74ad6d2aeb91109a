"""Writing a model folder: whole or not at all, and over nothing but an earlier model."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from s2ut import __version__
from s2ut.errors import UserError
from s2ut.formats.files import file_digest, fingerprint, read_json, write_json
from s2ut.inference.card import card, write_card
from s2ut.inference.model_folder import CARD, FORMAT, MANIFEST, ModelFolder

Files = dict[str, Path | dict[str, Any]]
"""What a model folder holds, by name: files to copy, and manifests to write."""


def package(manifest: dict[str, Any], files: Files) -> Files:
    """The files with their manifest, whose id changes with anything that changes a result."""
    contents = {n: file_digest(f) if isinstance(f, Path) else f["id"] for n, f in files.items()}
    digests = contents | {"network": fingerprint(manifest.get("network"))}
    named = fingerprint([digests, manifest.get("steps"), manifest["longest_seconds"]])
    about = {"format": FORMAT, "s2ut": __version__, "id": named, **manifest, "digests": digests}
    return {**files, MANIFEST: about}


def check_replaceable(path: Path) -> None:
    is_empty = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    if not is_empty and not (path / MANIFEST).is_file():
        raise UserError(f"That would replace {path}, which is no model. Use another out.")


def is_published(path: Path, files: Files) -> bool:
    """Whether `path` is the model of these files, and undamaged."""
    try:
        model = ModelFolder.open(path.absolute())
        if model.manifest != files[MANIFEST]:
            return False
        model.verify(*(name for name, source in files.items() if isinstance(source, Path)))
    except UserError:
        return False
    return True


def _keep_additions(old: Path, new: Path) -> None:
    """Copy what the user has put in a model's folder, such as a licence or a repository."""
    try:
        ours = {name.split("/")[0] for name in read_json(old / MANIFEST)["digests"]}
    except (UserError, LookupError, TypeError):
        ours = set()
    for path in old.iterdir() if old.exists() else []:
        is_ours = path.name in ours or path.suffix == ".spm"  # which would be read as the new one's
        if not is_ours and not (new / path.name).exists():
            copy = partial(shutil.copytree, symlinks=True) if path.is_dir() else shutil.copy2
            copy(path, new / path.name)


def publish(path: Path, files: Files) -> None:
    """Make `path` the model of these files.

    The new folder is built whole beside the old one, and then takes its name.
    """
    check_replaceable(path)
    if is_published(path, files):
        return
    new, old = (path.with_name(f".{path.name}.{age}") for age in ("new", "old"))
    if old.exists() and not path.exists():  # killed between the two renamings
        old.rename(path)
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    for name, source in files.items():
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, Path):
            shutil.copyfile(source, new / name)
        else:
            write_json(new / name, source)
    _keep_additions(path, new)
    write_card(new / CARD, card(read_json(new / MANIFEST)))
    if path.exists():
        path.rename(old)
    new.rename(path)
    shutil.rmtree(old, ignore_errors=True)
