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
    printed = json_lines(mammocad("score", first, "--json", cwd=server.study.root).stdout)
    printed += json_lines(mammocad("score", second, "--json", "--pixel-mm", 0.25, cwd=server.study.root).stdout)

    rows = [{"image": encoded(first), "file": str(first)}, {"image": encoded(second), "pixel_mm": 0.25}]
    served = server.post(rows).json()["predictions"]

    assert served == [printed[0], printed[1] | {"file": None}]
    assert [answer["pixel_mm"] for answer in served] == [trained.outcomes[0].pixel_mm, 0.25]
    assert served[0]["findings"] and served[0]["synthetic"]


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
