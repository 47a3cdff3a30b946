import re
from xml.etree.ElementTree import canonicalize

import numpy as np
import pytest
import tifffile

from invenc.data.reading import read_picture
from invenc.data.writing import write_picture
from tests.data.samples import saved_copy

STACK = np.arange(0, 3600, 20, dtype="u2").reshape(2, 3, 5, 6)
PLANES = '<TiffData IFD="0" PlaneCount="6"/>'
XML = f"""<?xml version="1.0" encoding="UTF-8"?><!-- A comment -->
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:1">
<Instrument ID="Instrument:0"><Objective ID="Objective:0" LensNA="1.4"/></Instrument>
<Image ID="Image:0" Name="Zellkern ö"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SignificantBits="12"
SizeX="6" SizeY="5" SizeZ="3" SizeC="2" SizeT="1" PhysicalSizeX="0.1" PhysicalSizeY="200" PhysicalSizeYUnit="nm">
<Channel ID="Channel:0" Color="-16776961" EmissionWavelength="610"/><Channel ID="Channel:1" Color="16711935"/>
{PLANES}<Plane TheZ="0" TheC="0" TheT="0" ExposureTime="0.2"/></Pixels><ROIRef ID="ROI:0"/></Image>
<ROI ID="ROI:0"><Union><Point ID="Shape:0" X="1" Y="2"/></Union></ROI></OME>"""


def ome_file(folder, xml=XML, pixels=STACK, **options):
    tifffile.imwrite(folder / "in.tif", pixels, description=xml.encode(), metadata=None, photometric=1, **options)
    return folder / "in.tif"


def plain(xml):
    return canonicalize(re.sub('UUID="urn[^"]*"', "", xml), with_comments=True)


def document(path):
    with tifffile.TiffFile(path) as file:
        return plain(file.ome_metadata)


def test_only_what_must_change_is_rewritten(tmp_path):
    path = ome_file(tmp_path)
    assert (read_picture(path).saturation, *read_picture(path).pixel_size) == pytest.approx((4095, 2e-7, 1e-7))
    assert document(saved_copy(path)) == plain(XML)
    assert b'urn:uuid:1"' not in saved_copy(path).read_bytes()
    assert document(saved_copy(path, change=lambda planes: 2 * planes)) == plain(XML.replace('"12"', '"16"'))
    floats = saved_copy(path, float32=True)
    assert document(floats) == plain(XML.replace('"12"', '"32"').replace("uint16", "float"))
    np.testing.assert_array_equal(tifffile.imread(floats), STACK.astype("f4"), strict=True)


def test_planes_out_of_order_keep_their_places_and_name_no_other_file(tmp_path):
    link = '<UUID FileName="in.tif">urn:uuid:1</UUID>'
    planes = [f'<TiffData IFD="{3 - 3 * c}" FirstC="{c}" PlaneCount="3">{link}</TiffData>' for c in (0, 1)]
    copy = saved_copy(ome_file(tmp_path, XML.replace(PLANES, "".join(planes))))
    assert document(copy) == plain(XML)
    np.testing.assert_array_equal(tifffile.imread(copy), STACK[::-1])


def test_an_image_in_an_absent_file_keeps_its_metadata(tmp_path):
    other = re.search("<Image.*</Image>", XML, re.DOTALL)[0].replace(":0", ":5")
    absent = '<TiffData IFD="0" PlaneCount="6"><UUID FileName="absent.tif">urn:uuid:2</UUID></TiffData>'
    before, after = (
        XML.replace("</Image>", f"</Image>{other.replace(PLANES, each)}") for each in (absent, "<MetadataOnly/>")
    )
    assert document(saved_copy(ome_file(tmp_path, before))) == plain(after)


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
def test_several_colour_images_stay_apart(tmp_path, planarconfig):
    images = STACK if planarconfig == "separate" else STACK.transpose(0, 2, 3, 1)
    with tifffile.TiffWriter(tmp_path / "in.tif", ome=True) as writer:
        for name, image in zip("ab", images, strict=True):
            writer.write(image, photometric="rgb", planarconfig=planarconfig, metadata={"Name": name})
    with tifffile.TiffFile(saved_copy(tmp_path / "in.tif")) as file:
        np.testing.assert_equal({each.name: each.asarray() for each in file.series}, {"a": images[0], "b": images[1]})


def test_turning_and_enlarging_change_the_sizes_and_drop_the_regions(tmp_path):
    larger = read_picture(ome_file(tmp_path, extratags=[(274, "H", 1, 6)])).resampled(12, 10)
    larger = larger.with_planes(larger.planes())
    write_picture(larger, tmp_path / "out.tif")
    copy = read_picture(tmp_path / "out.tif")
    assert (copy.axes, copy.pixels.shape) == ("CZYX", (2, 3, 12, 10))
    assert copy.pixel_size == pytest.approx((0.5e-7, 1e-7))
    assert "ROI" not in document(tmp_path / "out.tif")
    assert "regions of interest" in larger.warnings[0]


def test_a_document_that_describes_no_pixels_is_left_out_with_a_warning(tmp_path):
    path = ome_file(tmp_path, '<OME><BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:2"/></OME>', STACK[0])
    assert "OME-XML" in read_picture(path).warnings[0]
    np.testing.assert_array_equal(tifffile.imread(saved_copy(path)), STACK[0])
