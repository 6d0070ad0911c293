import pytest

from hyperinr.errors import HyperinrError
from hyperinr.io import s3

pytestmark = pytest.mark.system


@pytest.fixture
def put(s3_server, s3_folder):
    def put_object(key, body=b""):
        key = s3_folder.split("/")[-1] + key
        s3_server.client.put_object(Bucket=s3_server.bucket, Key=key, Body=body)

    return put_object


def test_a_folder_of_several_pages_comes_back_whole(put, s3_folder, tmp_path):
    files = {f"part {number % 3}/é+{number}.txt": str(number).encode() for number in range(1003)}
    for key, body in files.items():
        put(f"/{key}", body)
    put("/empty/")
    put("-neighbour/other.txt")
    assert {entry.key: entry.size for entry in s3.list_objects(s3_folder)} == {
        key: len(body) for key, body in files.items()
    }
    s3.download_folder(f"{s3_folder}/part 1/", tmp_path / "copy")
    assert {f"part 1/{path.name}": path.read_bytes() for path in (tmp_path / "copy").iterdir()} == {
        key: body for key, body in files.items() if key.startswith("part 1/")
    }


def test_an_upload_exists_until_it_is_deleted(s3_server, s3_folder, tmp_path):
    uri = f"{s3_folder}/file"
    (tmp_path / "file").write_bytes(b"content")
    s3.upload_file(tmp_path / "file", uri)
    assert s3.exists(uri)
    s3_server.delete(uri)
    assert not s3.exists(uri)
    with pytest.raises(HyperinrError, match=f"Cannot download {uri}"):
        s3.download_file(uri, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"content"


@pytest.mark.parametrize("tail, name", [("/model/weights", ""), ("/model", "weights")])
def test_a_local_copy_is_kept_until_the_object_changes(put, s3_folder, tail, name):
    put("/model/weights", b"first")
    first = s3.local_copy(s3_folder + tail) / name
    written = first.stat().st_mtime_ns
    assert (s3.local_copy(s3_folder + tail) / name).stat().st_mtime_ns == written
    put("/model/weights", b"later")
    assert (s3.local_copy(s3_folder + tail) / name).read_bytes() == b"later"


def test_failures_are_named_without_the_key(s3_folder, monkeypatch):
    with pytest.raises(HyperinrError, match="There is nothing at"):
        s3.local_copy(f"{s3_folder}/missing")
    with pytest.raises(HyperinrError, match="AWS_ACCESS_KEY_ID") as refusal:
        s3.exists("s3://me:mistyped@bucket/file")
    assert "mistyped" not in str(refusal.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(HyperinrError, match=r"403.*s3:ListBucket"):
        s3.exists(f"{s3_folder}/file")


@pytest.mark.parametrize("megabytes", [1, 9], ids=["whole", "in parts"])
@pytest.mark.parametrize("asked", [False, True])
def test_uploads_carry_the_newer_checksums_only_on_request(
    s3_folder, tmp_path, monkeypatch, megabytes, asked
):
    from botocore.httpsession import URLLib3Session

    headers, send = set(), URLLib3Session.send

    def watch(session, request):
        headers.update(name.lower() for name in request.headers)
        return send(session, request)

    monkeypatch.setattr(URLLib3Session, "send", watch)
    if asked:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    (tmp_path / "file").write_bytes(bytes(megabytes * 2**20))
    s3.upload_file(tmp_path / "file", f"{s3_folder}/file")
    assert s3.local_copy(f"{s3_folder}/file").stat().st_size == megabytes * 2**20
    assert any("checksum" in name for name in headers) == asked
