"""`invenc devices`."""

from typing import Annotated

import typer

from invenc.cli.arguments import Plugins
from invenc.register import run_plugins


def devices(
    check: Annotated[bool, typer.Option(help="Whether to try some training steps of each family too.")] = True,
    plugins: Plugins = None,
) -> None:
    """List the processor and the graphics cards, and check and time a training step on each."""
    run_plugins(plugins or ())
    from invenc.training import devices as known

    print(known.software())
    for device, words in (found := known.devices()).items():
        print(f"{device!s:8}{words}")
    print(f"auto is {known.choose_device()}")
    if not check:
        return
    print(f"\n{'device':8}{'family':20}{'ms a step':>10}  {'gradient against the CPU':26}result")
    failed = False
    for each in (each for device in found for each in known.checks(device)):
        time = f"{each.milliseconds:.2f}" if each.milliseconds > 0 else "-"
        off = f"differs by {each.difference:.0e}" if each.device.type != "cpu" and each.difference >= 0 else "-"
        result = f"FAILED: {each.failure}" if each.failure else "ok"
        print(f"{each.device!s:8}{each.family + ', graph' * each.replayed:20}{time:>10}  {off:26}{result}", flush=True)
        failed |= bool(each.failure)
    if failed:
        raise typer.Exit(1)
