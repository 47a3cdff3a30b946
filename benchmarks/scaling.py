"""How the time and memory of total variation grow with the image, beside an FFT of the same size."""

import resource
import time
import timeit
from multiprocessing import get_context
from pathlib import Path

import torch

from invenc import data, operators, solvers, workflows
from invenc.data.picture import Picture


def measure(side: int, tiled: bool) -> None:
    torch.set_num_threads(1)
    x = data.photograph("camera")[0].tile(7, 7)[:side, :side].clone()
    op = operators.Blur(operators.kernels.motion(15, 30), x.shape, "valid")
    y = operators.gaussian_noise(op(x), 0.01, 0)
    fft = min(timeit.repeat(lambda: torch.fft.rfft2(x), number=1, repeat=5))
    Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak that making y left.
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    if tiled:
        workflows.classical(op.kernel)(Picture(y.numpy(), "YX"), lambda _: None)
    else:
        solvers.total_variation(op, y)
    seconds, grown = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(
        f"{side**2 / 1e6:.1f} megapixels, {'in tiles, as `invenc restore`' if tiled else 'whole'}: {seconds:.1f} s, "
        f"{grown / 1024:.0f} MB more at the peak; one FFT {1000 * fft:.1f} ms"
    )


if __name__ == "__main__":
    for case in ((1000, True), (3200, True), (1000, False), (3200, False)):
        process = get_context("spawn").Process(target=measure, args=case)
        process.start()
        process.join()
