import base64
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.registry import SmallStudy, json_lines, mammocad, mlflow_on_loopback


@pytest.fixture(scope="module")
def server(tmp_path_factory, trained, empty_database):
    """A real `mlflow models serve` on loopback."""
    study = SmallStudy.make(tmp_path_factory.mktemp("servi à part"), trained.weights, empty_database)
    study.register(trained.outcomes[:8])
    command = "models serve -m models:/mammocad-cascade@champion --env-manager local"
    with mlflow_on_loopback(command, study.root) as (session, url):

        def post(rows):
            return session.post(f"{url}/invocations", json={"dataframe_records": rows})

        yield SimpleNamespace(study=study, post=post)


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def test_the_server_answers_as_score_does(server, trained):
    first, second = trained.files[0], trained.files[8]
    printed = json_lines(mammocad("score", "--model", "cascade", first, "--json", cwd=server.study.root).stdout)
    printed += json_lines(
        mammocad("score", "--model", "cascade", second, "--json", "--pixel-mm", 0.25, cwd=server.study.root).stdout
    )

    rows = [{"image": encoded(first), "file": str(first)}, {"image": encoded(second), "pixel_mm": 0.25}]
    served = server.post(rows).json()["predictions"]

    assert served == [printed[0], printed[1] | {"file": None, "exam": 2, "breast": 2}]
    assert [answer["pixel_mm"] for answer in served] == [trained.outcomes[0].pixel_mm, 0.25]
    assert served[0]["findings"] and served[0]["synthetic"]


def test_views_are_grouped_as_score_groups_them_or_as_the_request_says(server, trained):
    files = [trained.files[index] for index in (0, 4, 2, 1)]
    printed = json_lines(mammocad("score", "--model", "cascade", *files, "--json", cwd=server.study.root).stdout)
    assert server.post([{"image": encoded(file), "file": str(file)} for file in files]).json()["predictions"] == printed

    rows = [{"image": encoded(file), "exam": "MRN4821", "laterality": "right"} for file in files[:2]]
    rows += [{"image": "é", "exam": "MRN4821", "laterality": "L"}, {"image": encoded(files[0]), "laterality": "up"}]
    response = server.post(rows)

    first, second, lost, refused = response.json()["predictions"]
    assert first["breast_score"] == second["breast_score"] == (printed[0]["score"] + printed[1]["score"]) / 2
    assert (first["exam_score"], first["exam_failed"], lost["exam"], refused["exam"]) == (None, 1, 1, 2)
    assert "base64" in lost["error"] and "`laterality`" in refused["error"] and "MRN4821" not in response.text
    numbered = server.post([{"image": "", "exam": 7}, {"image": "", "exam": 7}, {"image": ""}]).json()
    assert [answer["exam"] for answer in numbered["predictions"]] == [1, 1, 2]


def test_serving_compiles_nothing_into_the_models_folder(server, trained):
    assert server.post([{"image": encoded(trained.files[0])}]).json()["predictions"][0]["error"] is None
    assert [path for path in server.study.root.rglob("code/**/*") if path.is_file() and path.suffix != ".py"] == []


def test_errors_come_row_by_row_and_no_path_is_opened(server, trained):
    file = trained.files[0]
    bad = [
        {"image": str(file)},
        {"image": base64.b64encode(bytes(file)).decode(), "file": str(file)},
        {"file": str(file)},
        {"image": "é"},
        {"image": ""},
        {"image": None},
        {"image": encoded(file)[:4000]},
        {"image": encoded(file), "pixel_mm": -1},
    ]
    *refused, scored = server.post([*bad, {"image": encoded(file)}]).json()["predictions"]
    assert [(answer["error_kind"] in ("refused", "not_an_image"), answer["score"]) for answer in refused] == [
        (True, None)
    ] * len(bad)
    assert scored["error"] is None


def test_too_many_images_are_refused(server):
    assert server.post([{"image": ""}] * 64).status_code == 200
    response = server.post([{"image": ""}] * 65)
    assert response.status_code == 400 and "may hold 64 images" in response.text


def test_clients_at_once_get_their_own_answers(server, trained):
    def ask(file):
        return server.post([{"image": encoded(file)}]).json()

    files = trained.files[:4]
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(ask, files * 2)) == [ask(file) for file in files] * 2
