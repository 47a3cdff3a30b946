"""Arguments and output that commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from invenc.register import PLUGIN_VARIABLE

Data = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH...",
        help="photos, digits, a downloaded set, folders of images, or .npz, IDX or CIFAR-100 files. "
        'Files with "test" in their name are held out.',
    ),
]
Measured = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH...", help="The measurements of the images in --data, under the same file names."),
]
Psf = Annotated[
    str | None,
    typer.Option(metavar="FILE|SPEC", help="The blur: an image, .npy or text table, or a spec such as airy:2."),
]
Bead = Annotated[bool, typer.Option("--bead", help="The PSF file shows a bead: remove its background and centre it.")]
Device = Annotated[str, typer.Option(help="auto (a graphics card if there is one), cpu, cuda or cuda:N.")]
SolvingDevice = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:N or auto. It is cpu if left out, or auto if INVENC_FULL_GPU is 1.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        envvar=PLUGIN_VARIABLE,
        help="Your code, which registers operators, methods, layers, activations or losses. May be repeated.",
    ),
]
SCORE_LINES = {
    "psnr_x": "PSNR of the inverse, x̂      {:.2f} dB",
    "psnr_input": "  of its input              {:.2f} dB",
    "psnr_tikhonov": "  of the best Tikhonov      {:.2f} dB",
    "psnr_tv": "  of total variation        {:.2f} dB",
    "ssim_x": "SSIM of the inverse, x̂      {:.4f}",
    "psnr_y": "PSNR of the forward map, ŷ  {:.2f} dB",
    "accuracy": "Accuracy                    {:.2%}",
    "round_trip_error": "Round-trip error            {:.2e}",
    "images": "Held-out images or patches  {:,}",
    "parameters": "Parameters                  {:,}",
}


class ManyValuesCommand(TyperCommand):
    """Lets `--data` and `--measured` take every value up to the next option, as a shell's `*.npz` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = ""
        for argument in args:
            if argument.startswith("-"):
                listing = argument if argument in ("--data", "--measured") else ""
            elif listing and spread[-1] != listing:
                spread.append(listing)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def print_scores(scores: Mapping[str, float | None]) -> None:
    for key, line in SCORE_LINES.items():
        if scores.get(key) is not None:
            print(line.format(scores[key]))
