"""The automatic weights on blurred photographs that were then saved as JPEG.

Usage: compression.py SET12_FOLDER. Each image is blurred, given noise 0.01, and saved. PSNR is the mean over images.
"""

import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from invenc import data, metrics, operators, workflows
from invenc.config import RestoreConfig
from invenc.data.picture import Picture

torch.set_num_threads(1)
images = [data.read_image(path)[0] for path in sorted(Path(sys.argv[1]).glob("*.png"))]


def saved(y: Tensor, quality: int | None) -> Picture:
    file, options = io.BytesIO(), {"format": "JPEG", "quality": quality} if quality else {"format": "PNG"}
    Image.fromarray((255 * y).round().clamp(0, 255).byte().numpy()).save(file, **options)
    return Picture(np.array(Image.open(file)), "YX")


for spec in ("gaussian:1.5", "motion:11:30", "disc:3"):
    kernel = workflows.load_psf(spec)
    restorers = [workflows.classical(kernel, RestoreConfig(method=name)) for name in ("tv", "tikhonov", "tsvd")]
    for quality in (None, 90, 75, 50):
        rows = []
        for index, x in enumerate(images):
            op = operators.Blur(kernel, x.shape, "valid")
            y = saved(operators.gaussian_noise(op(x), 0.01, index), quality)
            results = [y, *(restorer(y, lambda _: None)[0] for restorer in restorers)]
            rows.append([metrics.psnr(each.planes()[0, 0], op.observed(x)) for each in results])
        scores = "input {:.2f}, tv {:.2f}, tikhonov {:.2f}, tsvd {:.2f} dB".format(*np.mean(rows, 0))
        print(f"{spec}, {f'JPEG {quality}' if quality else 'PNG'}: {scores}")
