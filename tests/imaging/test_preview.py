import cv2
import pytest
from support.images import SETTINGS, breast, dicom, plain, saved

from mammocad.core.errors import UserError
from mammocad.imaging.preview import OUTLINE_BGR, write_preview


def test_the_preview_is_the_prepared_picture_with_an_outline(tmp_path):
    source = tmp_path / "a.dcm"
    source.write_bytes(saved(dicom(breast()[:, ::-1])))
    write_preview(source, tmp_path / "a.png", SETTINGS)
    picture = cv2.imread(str(tmp_path / "a.png"))
    outline = (picture == OUTLINE_BGR).all(2)
    assert 0.005 < outline.mean() < 0.05
    assert (picture[~outline, 0] == plain().pixels[~outline] >> 8).all()
    with pytest.raises(UserError, match="is the image itself"):
        write_preview(source, source, SETTINGS)
