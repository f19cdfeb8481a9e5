import os

from s3fs import S3FileSystem
from support.servers import LOOPBACK, s3_server
from support.studies import StudyFolder

OWN_CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": LOOPBACK,
    "no_proxy": LOOPBACK,
}


def test_a_clone_pulls_the_whole_study_from_s3(phantom_study, study_copy, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    (tmp_path / "empty").touch()
    no_profiles = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "empty"))
    for name, value in (OWN_CREDENTIALS | no_profiles).items():
        monkeypatch.setenv(name, value)
    with s3_server() as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        S3FileSystem(endpoint_url=endpoint).mkdir("studies")
        with (study_copy.root / ".dvc" / "config").open("a") as config:
            config.write(f"['remote \"shared\"']\n    url = s3://studies/phantom\n    endpointurl = {endpoint}\n")
        study_copy.run("dvc", "push", "--remote", "shared")
        study_copy.commit()
        clone = StudyFolder(tmp_path / "clone")
        study_copy.run("git", "clone", ".", clone.root)
        clone.run("dvc", "pull", "--remote", "shared")

    for folder in ("data", "work/prepared", "work/candidates", "models", "reports"):
        clone.run("diff", "--recursive", folder, phantom_study.root / folder)
