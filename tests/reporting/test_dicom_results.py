import shutil
import subprocess
from pathlib import Path

import highdicom as hd
import numpy as np
import pytest
import requests
from pydicom import dcmread, uid
from support.images import PRIVATE, breast, dicom, encoded, item, saved
from support.results import found, scored_into
from support.servers import orthanc_program, orthanc_server

from mammocad.imaging.files import find_images
from mammocad.reporting.drawing import MARKED

pytestmark = pytest.mark.usefixtures("one_worker")
MASS, CLUSTER = found("mass", 0.9, 100, 300, 139, 319), found("calcification", 0.4, 120, 310, 129, 339)
FINDINGS = [MASS, CLUSTER, found("mass", 0.1, 10, 400, 50, 440, marked=False)]
KINDS = ("seg", "sr", "sc")
BARE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None, "PatientID": None}
FULL = {
    "SpecificCharacterSet": "ISO_IR 100",
    "PatientID": "Pé-17",
    "IssuerOfPatientID": "Hôpital",
    "IssuerOfPatientIDQualifiersSequence": [item(UniversalEntityID="1.2.3.9", UniversalEntityIDType="ISO")],
    "PatientOrientation": ["A", "FR"],
    "ImageLaterality": "L",
    "LossyImageCompression": "01",
    "LossyImageCompressionRatio": 12,
    "LossyImageCompressionMethod": "ISO_15444_1",
}


def written(folder, dataset, findings=FINDINGS):
    (folder / "a.dcm").write_bytes(saved(dataset))
    (answer,) = scored_into(folder / "out", [folder / "a.dcm"], {"a.dcm": (0.75, findings)})
    assert answer["error"] is None
    return [folder / "out" / f"a.dcm.{kind}.dcm" for kind in KINDS]


def two_exams(folder):
    """Their sources, four views of one woman and two of another, and the results of each."""
    views = [("Pé-17", side, view) for side in "LR" for view in ("CC", "MLO")] + [("P-18", side, "CC") for side in "LR"]
    studies, files = {patient: uid.generate_uid() for patient, _, _ in views}, []
    for number, (patient, side, view) in enumerate(views):
        own = {"PatientID": patient, "StudyInstanceUID": studies[patient], "SeriesInstanceUID": uid.generate_uid()}
        files.append(folder / f"{number}.dcm")
        files[-1].write_bytes(saved(dicom(**FULL | own | {"ImageLaterality": side, "ViewPosition": view})))
    scored_into(folder / "out", files, {file.name: (0.5, FINDINGS[number % 4 :]) for number, file in enumerate(files)})
    return {file: [folder / "out" / f"{file.name}.{kind}.dcm" for kind in KINDS] for file in files}


@pytest.mark.parametrize(
    ("elements", "findings"), [({}, FINDINGS), (BARE, [CLUSTER]), ({"StudyInstanceUID": None}, []), (FULL, [MASS])]
)
def test_the_segmentation_lies_on_its_source(tmp_path, elements, findings):
    source = dicom(breast()[:719, :557], **elements)  # No frame ends with a byte.
    segmentation = hd.seg.segread(written(tmp_path, source, findings)[0])
    expected = np.zeros((719, 557, 2))
    expected[300:320, 100:140, 0], expected[310:340, 120:130, 1] = MASS in findings, CLUSTER in findings
    np.testing.assert_array_equal(segmentation.get_pixels_by_source_instance([source.SOPInstanceUID])[0], expected)


def test_the_report_holds_scores_and_outlines(tmp_path):
    source = dicom()
    report = hd.sr.srread(written(tmp_path, source)[1]).content
    assert report.get_image_measurement_groups()[0].get_measurements()[0].value == 75
    mass, cluster = report.get_planar_roi_measurement_groups()
    assert (mass.finding_type.meaning, cluster.get_measurements()[0].value) == ("Mass", 40)
    assert mass.roi.value[[0, 2, 4]].tolist() == [[100.5, 300.5], [139.5, 319.5], [100.5, 300.5]]
    assert mass.roi.ContentSequence[0].referenced_sop_instance_uid == source.SOPInstanceUID


def test_the_capture_shows_the_findings_and_is_never_scored(tmp_path):
    source = dicom()
    path = written(tmp_path, source, [found("mass", 0.9, 100, 300, 200, 400)])[2]
    capture = dcmread(path)
    assert capture.pixel_array.shape == (*breast().shape, 3)
    assert np.allclose(capture.pixel_array[400, 150], MARKED[::-1], atol=25)
    assert np.ptp(capture.pixel_array[360, 150].astype(int)) < 5 < capture.pixel_array[360, 150, 0]
    assert capture.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert find_images([tmp_path / "out"])[1].count(path) == 1


@pytest.mark.parametrize("findings", [FINDINGS, []])
def test_results_join_the_study_as_research_output_without_identifiers(tmp_path, findings):
    for path in written(tmp_path, dicom(**FULL), findings):
        result = dcmread(path)
        assert (result.StudyInstanceUID, result.PatientID, result.IssuerOfPatientID) == ("1.2.3", "Pé-17", "Hôpital")
        assert result.ContentQualification == "RESEARCH" and result.SeriesDescription.startswith("RESEARCH USE ONLY")
        assert not any(value.encode() in path.read_bytes() for value in PRIVATE.values())


@pytest.mark.parametrize(("elements", "expected"), [(FULL, ("01", 12, ["A", "FR"])), ({}, ("00", None, ""))])
def test_the_segmentation_keeps_the_sources_lossy_flag_and_orientation(tmp_path, elements, expected):
    result = dcmread(written(tmp_path, dicom(**elements))[0])
    assert (
        result.LossyImageCompression,
        result.get("LossyImageCompressionRatio"),
        result.PatientOrientation,
    ) == expected


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools, which .ci/packages installs")
@pytest.mark.parametrize(
    ("elements", "findings"),
    [(FULL, FINDINGS), (BARE, []), ({"PatientOrientation": "A", "LossyImageCompression": "01"}, [MASS])],
)
def test_results_pass_dciodvfy(tmp_path, elements, findings):
    paths = written(tmp_path, dicom(**elements), findings)
    for path, iod in zip(paths, ("Segmentation", "ComprehensiveSR", "SCImage"), strict=True):
        run = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
        assert iod in run.stderr and "Error" not in run.stderr and run.returncode == 0, run.stderr


def test_an_exam_has_one_series_of_each_kind_and_each_run_its_own(tmp_path):
    def series():
        results = [[dcmread(path) for path in paths] for paths in two_exams(tmp_path).values()]
        assert [[one.InstanceNumber for one in row] for row in results] == [[n] * 3 for n in (1, 2, 3, 4, 1, 2)]
        return [tuple(one.SeriesInstanceUID for one in row) for row in results]

    first, again = series(), series()
    assert first == [first[0]] * 4 + [first[4]] * 2
    assert len({each for row in first + again for each in row}) == 12


@pytest.mark.skipif(not orthanc_program(), reason="needs Orthanc, which .ci/packages installs")
def test_orthanc_files_the_results_under_the_sources_study(tmp_path):
    exams = two_exams(tmp_path)
    with orthanc_server(tmp_path) as url, requests.Session() as session:
        session.trust_env = False

        def stored(path):
            return session.post(f"{url}/instances", data=Path(path).read_bytes()).json()

        for source, results in exams.items():
            image, *filed = map(stored, [source, *results])
            assert {(one["Status"], one["ParentStudy"]) for one in filed} == {("Success", image["ParentStudy"])}
            assert session.get(f"{url}/instances/{filed[2]['ID']}/preview").content.startswith(b"\x89PNG")
        assert len(session.get(f"{url}/patients").json()) == len(session.get(f"{url}/studies").json()) == 2
        series = session.get(f"{url}/series?expand").json()
    sizes = sorted((one["MainDicomTags"]["Modality"], len(one["Instances"])) for one in series)
    assert sizes == [("MG", 1)] * 6 + [(kind, size) for kind in ("OT", "SEG", "SR") for size in (2, 4)]


def test_other_sources_give_no_dicom(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(breast()))
    scored_into(tmp_path / "out", [tmp_path / "a.png"], {"a.png": (0.5, FINDINGS)})
    assert [path.name for path in (tmp_path / "out").glob("a.*")] == ["a.png.overlay.png"]
