"""How the time and memory of total variation grow with the image, beside an FFT of the same size."""

import resource
import time
import timeit
from multiprocessing import get_context

import torch

from invenc import data, operators, solvers


def measure(side: int) -> None:
    torch.set_num_threads(1)
    x = data.photograph("camera")[0].tile(7, 7)[:side, :side].clone()
    op = operators.Blur(operators.kernels.motion(15, 30), x.shape, "valid")
    y = operators.gaussian_noise(op(x), 0.01, 0)
    fft = min(timeit.repeat(lambda: torch.fft.rfft2(x), number=1, repeat=5))
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    steps = solvers.total_variation(op, y).iterations
    seconds, grown = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(
        f"{side**2 / 1e6:.1f} megapixels: {seconds:.1f} s for {steps} steps, {grown / 1024:.0f} MB more at the peak; "
        f"one FFT {1000 * fft:.1f} ms"
    )


if __name__ == "__main__":
    for size in (1000, 3200):  # A process each, since a peak never falls.
        process = get_context("spawn").Process(target=measure, args=(size,))
        process.start()
        process.join()
