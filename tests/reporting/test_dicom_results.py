import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread, uid
from support.images import PRIVATE, breast, dicom, encoded, saved

from mammocad.core.records import Finding
from mammocad.reporting.results.dicom_results import write_dicom_results

FINDINGS = [
    Finding("mass", 0.9, ((100, 300), (139, 300), (139, 319), (100, 319))),
    Finding("calcification", 0.4, ((120, 310), (129, 310), (129, 339), (120, 339))),
]
BARE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None, "PatientID": None}


def written(folder, dataset, findings=FINDINGS):
    (folder / "a.dcm").write_bytes(saved(dataset))
    return write_dicom_results(folder / "a.dcm", findings, 0.75, "mammocad-dense", folder / "out", "a")


@pytest.mark.parametrize("elements", [{}, BARE, {"StudyInstanceUID": None}, {"PatientOrientation": ["A", "R"]}])
def test_the_segmentation_lies_on_its_source(tmp_path, elements):
    source = dicom(**elements)
    segmentation = hd.seg.segread(written(tmp_path, source)[0])
    expected = np.zeros((*breast().shape, 2))
    expected[300:320, 100:140, 0] = expected[310:340, 120:130, 1] = 1
    np.testing.assert_array_equal(segmentation.get_pixels_by_source_instance([source.SOPInstanceUID])[0], expected)


def test_the_report_holds_scores_and_outlines(tmp_path):
    source = dicom()
    report = hd.sr.srread(written(tmp_path, source)[1]).content
    assert report.get_image_measurement_groups()[0].get_measurements()[0].value == 75
    mass, cluster = report.get_planar_roi_measurement_groups()
    assert (mass.finding_type.meaning, cluster.get_measurements()[0].value) == ("Mass", 40)
    assert mass.roi.value[[0, 2, 4]].tolist() == [[100.5, 300.5], [139.5, 319.5], [100.5, 300.5]]
    assert mass.roi.ContentSequence[0].referenced_sop_instance_uid == source.SOPInstanceUID


@pytest.mark.parametrize("findings", [FINDINGS, []])
def test_results_join_the_study_as_research_output_without_identifiers(tmp_path, findings):
    paths = written(tmp_path, dicom(), findings)
    assert [path.name for path in paths] == ["a.seg.dcm", "a.sr.dcm"]
    for path in paths:
        result = dcmread(path)
        assert (result.StudyInstanceUID, result.PatientID, result.ContentQualification) == ("1.2.3", "P-17", "RESEARCH")
        assert result.SeriesDescription.startswith("RESEARCH USE ONLY")
        assert not any(value.encode() in path.read_bytes() for value in PRIVATE.values())


def test_other_sources_give_nothing(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(breast()))
    assert write_dicom_results(tmp_path / "a.png", FINDINGS, 0.5, "m", tmp_path, "a") == []
