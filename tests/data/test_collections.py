"""Pairs, the official files, and downloading those."""

import gzip
import hashlib
import http.server
import socket
import struct
import tarfile
import threading
import zipfile
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from torch.testing import assert_close

from invenc import data
from invenc.config import ProblemConfig
from invenc.data import downloads
from invenc.data.sources import find_sets
from invenc.data.stacks import Stack
from invenc.problems import Problem, baselines

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (12, 6, 6), dtype=np.uint8)
COLOURS = RANDOM.integers(0, 256, (12, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8)


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def cifar(colours, labels):
    return np.column_stack([99 - labels, labels, colours.reshape(len(colours), -1)]).tobytes()


def scaled(pixels):
    return torch.tensor(pixels / 255).float()


def pooled(x, factor):
    return torch.nn.functional.avg_pool2d(x, factor)


@given(st.integers(1, 3), st.integers(3, 9), st.integers(3, 9), st.integers(3, 12))
def test_pairs_stay_in_line_however_they_are_cut(factor, rows, columns, patch):
    x = torch.rand(3, 1, factor * rows, factor * columns, generator=torch.Generator().manual_seed(0))
    stack = Stack(x, pooled(x, factor))
    images = data.ImageSet.cut([stack], [stack], patch)
    assert_close(images.measured.train, pooled(images.train, factor))
    assert_close(images.measured.test, pooled(images.test, factor))


@pytest.fixture
def pairs(tmp_path):
    """Dim 16-bit images, whose measurements are 40 counts brighter and saved in another format."""
    for side in ("x", "Y"):
        (tmp_path / side).mkdir()
    for index in range(5):
        x = RANDOM.integers(400, 900, (20 + index, 24), dtype=np.uint16)
        x[0, :2] = 400, 900
        Image.fromarray(x).save(tmp_path / "x" / f"celle_ø{index}.png")
        Image.fromarray(x + 40).save(tmp_path / "Y" / f"celle_ø{index}.TIF")
    return tmp_path


def test_paired_folders_are_matched_by_name_and_share_a_scale(pairs):
    for images in (data.load_set(str(pairs), 8), data.load_set(str(pairs / "x"), 8, measured=str(pairs / "Y"))):
        problem = Problem(ProblemConfig(), images)
        assert (problem.operator, problem.config.operator.kind) == (None, "unknown")
        for x, y, _ in (problem.batch(16, torch.Generator().manual_seed(0)), problem.held_out(3)):
            assert_close(y - x, torch.full_like(x, 40 / 500))
        assert baselines(problem, problem.held_out())[:2] == (pytest.approx(-20 * np.log10(0.08), abs=1e-3), None)


def test_broken_pairs_name_the_file(pairs):
    Image.new("L", (23, 20)).save(pairs / "Y" / "celle_ø0.TIF")
    with pytest.raises(ValueError, match=r"celle_ø0.*whole factor"):
        data.load_set(str(pairs), 8)
    (pairs / "Y" / "celle_ø3.TIF").unlink()
    with pytest.raises(ValueError, match=r"celle_ø3\.png has no partner"):
        data.load_set(str(pairs), 8)


def test_y_in_an_archive_is_a_measurement_or_a_label(tmp_path):
    np.savez(tmp_path / "pairs.npz", x=PIXELS, y=255 - PIXELS)
    np.savez(tmp_path / "classes.npz", X=PIXELS, y=LABELS)
    images = data.load_set(str(tmp_path / "pairs.npz"))
    assert_close(images.measured.train, 1 - images.train)
    images = data.load_set(str(tmp_path / "classes.npz"))
    assert_close(images.train[:, 0], scaled(PIXELS)[images.labels.train])


@pytest.mark.parametrize("spec", ["motion:5:30", "box:4"])
def test_real_edges_are_a_crop_of_a_larger_blurred_scene(spec):
    scenes = torch.rand(4, 1, 20, 20, generator=torch.Generator().manual_seed(0))
    config = ProblemConfig(operator=spec, edges="real", patch=8, noise=0)
    problem = Problem(config, data.ImageSet(scenes, scenes))
    kernel = problem.operator.kernel.numpy()
    inside = slice((len(kernel) - 1) // 2, (len(kernel) - 1) // 2 + 8)
    x, y, _ = problem.held_out()
    assert_close(x, scenes[..., inside, inside])
    assert_close(y, torch.tensor(ndimage.convolve(scenes, kernel[None, None]))[..., inside, inside])
    assert (y - problem.operator(x)).abs().max() > 0.05


@pytest.mark.parametrize(
    ("pattern", "pack", "upright"),
    [
        ("{}-{}-idx{}-ubyte.gz", gzip.compress, PIXELS),
        ("{}-{}.idx{}-ubyte", bytes, PIXELS),
        ("emnist-balanced-{}-{}-idx{}-ubyte.gz", gzip.compress, PIXELS.transpose(0, 2, 1)),
    ],
)
def test_idx_files_read_upright_with_their_labels(tmp_path, pattern, pack, upright):
    for part, chosen in (("train", slice(9)), ("t10k", slice(9, None))):
        (tmp_path / pattern.format(part, "images", 3)).write_bytes(pack(idx(PIXELS[chosen])))
        (tmp_path / pattern.format(part, "labels", 1)).write_bytes(pack(idx(LABELS[chosen])))
    for sources in (str(tmp_path), [str(path) for path in tmp_path.iterdir()]):
        images = data.load_set(sources)
        assert_close(torch.cat([images.train, images.test])[:, 0], scaled(upright))
        assert images.labels.test.tolist() == [9, 10, 11]
        assert images.labels.names[10] == ("A" if "emnist" in pattern else "10")


def test_the_real_mnist_test_file(shared):
    images = data.load_set(str(shared / "data" / "mnist"))
    ones = images.train[images.labels.train == 1].mean(0)[0]
    assert (len(images.train) + len(images.test), images.labels.names) == (10_000, tuple("0123456789"))
    assert ones[:, 14].sum() > 2 * ones[14].sum(), "a 1 stands upright"


def test_cifar_is_colour_unless_asked(tmp_path):
    (tmp_path / "train.bin").write_bytes(cifar(COLOURS[:9], LABELS[:9]))
    (tmp_path / "test.bin").write_bytes(cifar(COLOURS[9:], LABELS[9:]))
    images = data.load_set(str(tmp_path))
    assert_close(images.test, scaled(COLOURS[9:]))
    assert images.labels.test.tolist() == [9, 10, 11]
    grey = np.asarray(Image.fromarray(COLOURS[0].transpose(1, 2, 0)).convert("L"))
    assert_close(data.load_set(str(tmp_path), grey=True).train[0, 0], scaled(grey), atol=0.6 / 255, rtol=0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a-idx3-ubyte", idx(PIXELS)[:-5], "cut short"),
        ("a-idx3-ubyte", b"", "cut short"),
        ("a-idx3-ubyte.gz", gzip.compress(idx(PIXELS))[:-40], "cut short"),
        ("a-idx3-ubyte", b"<html>not found</html>", "not an IDX"),
        ("a-idx3-ubyte", struct.pack(">4I", 0x803, 2**31, 999, 999), "the limit"),
        ("a-idx1-ubyte", idx(LABELS), "only labels"),
        ("train.bin", bytes(3073 * 5), "not CIFAR-100"),
    ],
    ids=range(7),
)
def test_bad_official_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        data.load_set(str(tmp_path / name))


def test_a_small_archive_cannot_unpack_past_the_limit(tmp_path):
    np.savez_compressed(tmp_path / "zeros.npz", np.zeros((100, 100, 100), np.uint8))
    for limit in (10**4, 5 * 10**5):
        with pytest.raises(ValueError, match="the limit"):
            data.load_set(str(tmp_path / "zeros.npz"), limit=limit)


def test_sets_in_a_folder_are_told_apart(pairs):
    root = pairs / "offer"
    for name in ("a_train_0.npz", "a_train_1.npz", "a_test.npz", "contest.npz", "cells/1.png", "m/t10k-idx3-ubyte"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert {name: len(paths) for name, paths in find_sets(root).items()} == {"a": 3, "contest": 1, "cells": 1, "m": 1}
    with pytest.raises(ValueError, match="several data sets"):
        data.load_set(str(root))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Small files in each public set's own layout, served from this machine, with their checksums in place."""
    site, parts = tmp_path / "site", tmp_path / "parts"
    site.mkdir()
    for name, download in list(downloads.DOWNLOADS.items()):
        for member in download.members or download.checksums:
            path = (parts if download.members else site) / member
            path.parent.mkdir(parents=True, exist_ok=True)
            packed = gzip.compress(idx(PIXELS if "images" in member else LABELS))
            path.write_bytes({".gz": packed, ".bin": cifar(COLOURS, LABELS), ".txt": b"apple\nbear"}[path.suffix])
        if download.members:
            target = site / next(iter(download.checksums))
            with zipfile.ZipFile(target, "w") if name == "emnist" else tarfile.open(target, "w:gz") as archive:
                for member in download.members:
                    (archive.write if name == "emnist" else archive.add)(parts / member, member)
        sums = {file: hashlib.md5((site / file).read_bytes()).hexdigest() for file in download.checksums}
        monkeypatch.setitem(downloads.DOWNLOADS, name, download._replace(checksums=sums))
    monkeypatch.setenv("INVENC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", downloads.DOWNLOADS)
def test_a_download_is_cached_and_loads_by_name(mirror, name):
    with pytest.raises(ValueError, match=f"invenc data get {name}"):
        data.load_set(name)
    assert data.download(name, mirror) == data.download(name, f"{mirror}/nothing-here")
    images = data.load_set(name)
    assert (len(images.train), images.labels.test.tolist()) == (12, LABELS.tolist())
    assert images.labels.names[1] == ("bear" if name == "cifar100" else "1")


def test_a_failed_download_says_what_to_do(mirror, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match=r"no connection.*offline, copy gzip\.zip"):
            data.download("emnist", f"http://127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(ValueError, match="HTTP 404"):
        data.download("emnist", f"{mirror}/nothing-here")
    (tmp_path / "site" / "gzip.zip").write_text("a login page")
    with pytest.raises(ValueError, match="checksum"):
        data.download("emnist", mirror)
    assert not list((tmp_path / "cache" / "emnist").iterdir())
