"""`invenc data`."""

from typing import Annotated

import typer

from invenc.config.problem import PUBLIC_DATA

app = typer.Typer(help="Public data sets.", rich_markup_mode=None)


@app.command()
def get(
    name: Annotated[str, typer.Argument(help=", ".join(PUBLIC_DATA))],
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Another place that has the same files.")] = None,
) -> None:
    """Download a set into the cache, which the variable INVENC_CACHE can move."""
    from invenc.data import download

    print(f"{name} is in {download(name, mirror)}. Train on it with --data {name}.")


@app.command("list")
def list_sets() -> None:
    """Show the sets, and which are downloaded."""
    from invenc.data import downloads

    for name, title in PUBLIC_DATA.items():
        place = downloads.downloaded(name) if downloads.is_downloaded(name) else "not downloaded"
        print(f"{name:10}{title:18}{place}")
