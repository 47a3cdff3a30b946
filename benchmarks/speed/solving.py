"""A new λ or K on a 512×512 blur, after set-up, in float32. The peers solve the same Tikhonov problem."""

import numpy as np
import pylops
import torch
from scipy import fft
from skimage import restoration
from skimage.restoration import uft

from benchmarks.speed.timing import Rows, Setting, against, race
from invenc import data, operators, solvers

LAM = 0.01


def rows(setting: Setting) -> Rows:
    blur = operators.from_config("gaussian:1.5", (512, 512))
    y = operators.gaussian_noise(blur(data.photograph("camera")[0]), 0.01, 0)
    spectral, measured = solvers.spectral(blur, y.to(setting.device)), y.numpy()
    transfer = uft.ir2tf(blur.kernel.float().numpy(), y.shape)
    identity = np.ones_like(transfer)
    transform = pylops.signalprocessing.FFT2D(y.shape, real=True, engine="scipy", dtype="float32")
    matched, power = fft.rfft2(measured, norm="ortho") * transfer.conj(), abs(transfer) ** 2
    scaled = (transform @ measured) * transfer.conj()
    peers = {
        "scikit-image": lambda: restoration.wiener(measured, transfer, LAM, identity, clip=False),
        "PyLops": lambda: transform.H @ (scaled / (power + LAM)),
        "SciPy": lambda: fft.irfft2(matched / (power + LAM), y.shape, norm="ortho"),
    }
    ours = {"λ": lambda: spectral.tikhonov(LAM).x, "K": lambda: spectral.tsvd(50_000).x}
    for peer in peers.values():
        np.testing.assert_allclose(peer(), ours["λ"]().cpu(), atol=1e-4)
    with fft.set_workers(torch.get_num_threads()):
        times = race(ours | peers)
    for letter in ours:
        rivals = {"ours": times[letter], "scikit-image's λ": times["scikit-image"]}
        yield against(f"A new {letter} on 512×512", rivals, 2)
    keeping = {"ours": times["λ"], "PyLops": times["PyLops"], "SciPy": times["SciPy"]}
    kept = against("A new λ, the peer keeping its transform too", keeping, 1)
    yield kept._replace(target="", met=None)
