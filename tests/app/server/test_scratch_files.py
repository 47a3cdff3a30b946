"""Visitors' files on the server's disk."""

from hypothesis import given
from hypothesis import strategies as st

from invenc.app.server.scratch_files import Files, plain_name


@given(st.text(st.sampled_from("../\\:\0 aø\ud800\n"), max_size=300))
def test_an_uploads_name_stays_in_its_folder(name):
    files = Files([name])
    files.paths[0].write_bytes(b"1")
    assert list(files.folder.iterdir()) == files.paths
    assert not plain_name(name).startswith(".")
