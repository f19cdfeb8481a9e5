"""The default model, served by the manual's own command."""

import base64
import json
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.manual import blocks
from support.registry import mlflow_on_loopback
from support.studies import REPOSITORY, StudyFolder, command

PAGE = REPOSITORY / "docs/serving.md"


def test_the_example_and_a_thousand_mixed_requests_get_right_answers_in_flat_memory(phantom_study, tmp_path):
    # One view of each woman, since a request holds one image and the model compares the views of an exam.
    images = sorted((phantom_study.root / "data/phantom/images").iterdir())[::4][:6]
    printed = command(
        phantom_study.root, "mammocad", "score", "--model", "dense", *images, "--json"
    ).stdout.splitlines()
    files, scored = [image.read_bytes() for image in images], [json.loads(line) for line in printed]
    files += [b"", b"no image", files[0][:300], files[1][:-1000]]
    bodies = [{"dataframe_records": [{"image": base64.b64encode(file).decode()}]} for file in files]
    (line,) = (block for block in blocks(PAGE, "sh") if "models serve" in block)
    (example,) = (block for block in blocks(PAGE, "python") if "requests" in block)
    shutil.copyfile(images[0], tmp_path / "scan.dcm")

    arguments = line.partition(" mlflow ")[2].partition(" -p ")[0]
    with mlflow_on_loopback(arguments, phantom_study.root) as (session, url), ThreadPoolExecutor(8) as clients:
        example = example.replace("http://127.0.0.1:5001", url)
        score = StudyFolder(tmp_path).run(sys.executable, "-c", example, no_proxy="127.0.0.1")
        assert float(score) == pytest.approx(scored[0]["score"], abs=1e-3)

        def check(index):
            (answer,) = session.post(f"{url}/invocations", json=bodies[index]).json()["predictions"]
            if index >= len(scored):
                assert answer["error_kind"] in ("refused", "not_an_image") and answer["score"] is None
            else:
                alone = {"file": None, "breast": 1, "exam": 1, "exam_images": 1}
                assert answer == scored[index] | alone

        servers = [each for each in psutil.Process().children(recursive=True) if "uvicorn" in " ".join(each.cmdline())]
        chance, memory, weights = random.Random(0), [], [1] * len(scored) + [6] * (len(files) - len(scored))
        for _ in range(5):
            list(clients.map(check, chance.choices(range(len(files)), weights, k=200)))
            memory.append(sum(server.memory_info().rss for server in servers))
    assert 0 < memory[-1] < 1.1 * memory[0]
