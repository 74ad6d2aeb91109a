"""The commands that bring models from stock fairseq, and take them back."""

from pathlib import Path
from typing import Annotated

import typer


def import_fairseq(
    pair: Annotated[str, typer.Option(help="Its source and target language, such as es-en.")],
    out: Annotated[Path, typer.Option(help="The model folder to make.")],
    checkpoint: Annotated[
        Path | None, typer.Option(help="An s2ut_transformer. Unset: import only the vocoder.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Its data config, in YAML.")] = None,
    vocoder: Annotated[
        Path | None, typer.Option(help="A unit HiFi-GAN. Unset: the data config's.")
    ] = None,
    vocoder_config: Annotated[
        Path | None, typer.Option(help="Its JSON. Unset: the config.json beside it.")
    ] = None,
    hubert: Annotated[
        str | None, typer.Option(help="To train on recordings: a checkpoint, or a hub name.")
    ] = None,
    kmeans: Annotated[
        Path | None, typer.Option(help="Its k-means file, or the centroids in .npy.")
    ] = None,
    layer: Annotated[int | None, typer.Option(min=1, help="The layer that was clustered.")] = None,
    longest: Annotated[
        float | None,
        typer.Option(min=1, help="The longest training clip, in seconds. Unset: from train.tsv."),
    ] = None,
) -> None:
    """Make a model from stock fairseq's checkpoints. No code in them is run.

    \b
    Example:
      s2ut import-fairseq --pair es-en --checkpoint checkpoint_best.pt --config config.yaml \\
        --vocoder g_00500000 --hubert hubert_base_ls960.pt --kmeans km.bin --layer 6 --out es-en
    """
    from s2ut.stock.importing import StockFiles, import_model
    from s2ut.text.languages import parse_pair

    files = StockFiles(checkpoint, config, vocoder, vocoder_config, hubert, kmeans, layer)
    seconds = import_model(files, parse_pair(pair), out, longest)
    if checkpoint:
        print(f"Model: {out}. It translates long recordings in pieces of up to {seconds:g} s.")
        print(f"To fine-tune it: s2ut run pair={pair} corpus.root=DIR train.init_from={out}")
    else:
        print(f"To train for it: s2ut run pair={pair} corpus.root=DIR vocoder.model={out}")


def export_fairseq(
    run: Annotated[Path, typer.Argument(help="A run of the S2UT model, or a model folder.")],
    out: Annotated[Path, typer.Option(help="A new folder.")],
    settings: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE")] = None,
) -> None:
    """Write a checkpoint, a data config and manifests that stock fairseq decodes.

    The manifests are of the run's corpus, or of the one that corpus.root names.

    \b
    Example:
      s2ut export-fairseq exp/hi-en --out for-fairseq
    """
    from s2ut.stock.exporting import export_model

    command = export_model(run, out, settings or [])
    print(f"Wrote {', '.join(sorted(path.name for path in out.iterdir()))} in {out}")
    if not any(out.glob("*.tsv")):
        print("It has no manifest, since no corpus.root was given. Put your own test.tsv there.")
    print(f"To decode with stock fairseq:\n{command}")
