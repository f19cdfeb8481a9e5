import base64

import cv2
from support.layouts import cohort, eight_bits

from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.patients.sketch_hashes import recognised_by_hash, sketch_hashes
from mammocad.datasets.patients.sketches import sketch
from mammocad.imaging.read import read_mammogram


def sketch_of(pixels, ending=".png", pixel_mm=0.6):
    return sketch(read_mammogram(cv2.imencode(ending, pixels)[1].tobytes(), PrepareSettings(), pixel_mm=pixel_mm))


def test_hashes_know_re_saved_pictures_and_no_others():
    known, others = ([eight_bits(phantom) for _, phantom in cohort(seed, 2, 0.6)] for seed in (1, 2))
    hashes = sketch_hashes([sketch_of(pixels) for pixels in known])
    copies = [
        sketch_of(known[0], ".jpg"),
        sketch_of(known[1][:, ::-1]),
        sketch_of(cv2.resize(known[2], None, fx=2, fy=2), pixel_mm=0.3),
    ]
    assert recognised_by_hash([*copies, *map(sketch_of, others)], hashes) == {0, 1, 2}
    assert {len(base64.b64decode(text)) for text in hashes} == {128}
