"""The page of principal vectors, in a browser."""

import pytest

pytestmark = pytest.mark.browser


def test_principal_vectors(visit):
    tab = visit("?page=principal&problem.data=digits&principal.count=4")
    with tab.changing("Leading vectors/image", "Cosines/with its own", "Subspace angles/bars"):
        tab.press("Train")
    tab.wait_for_text("Finished")
    assert tab.tile("Vectors matched") == "4 of 4"
    with tab.changing("Reconstruction from the first K/image"):
        tab.slide("principal.rank", "Home")
    with tab.changing("Leading vectors/image"):
        tab.choose("principal.source", "The Train page's")
