import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from jaxml.data import MissingDataError, course, fetch, locate
from jaxml.errors import InputError

CONTENT = b"1,2\n3,4\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The folder that fetch fills, with no other place to look."""
    monkeypatch.setattr(course, "_user_folder", lambda: tmp_path / "fetched")
    monkeypatch.delenv("JAXML_DATA", raising=False)
    return tmp_path / "fetched"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a loopback server that has one course file, and that file."""
    monkeypatch.setattr(course, "SHA256", {"ex1data1.txt": hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setattr(course, "GIT_BLOBS", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = tmp_path / "site/Exercise1/Data/ex1data1.txt"
    served.parent.mkdir(parents=True)
    served.write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}", served
        http.shutdown()


def test_fetched_files_are_found_and_not_fetched_twice(home, server):
    url, served = server
    assert fetch(base_url=url) == home
    served.unlink()
    fetch(base_url=url)
    assert locate("ex1data1.txt", home.parent).read_bytes() == CONTENT


def test_a_file_with_another_hash_is_not_kept(home, server):
    url, served = server
    served.write_bytes(b"changed")
    with pytest.raises(InputError, match="known hash"):
        fetch(base_url=url)
    assert not list(home.iterdir())


def test_a_file_that_is_known_by_its_git_blob_id(home, server, monkeypatch):
    url, served = server
    monkeypatch.setattr(course, "GIT_BLOBS", {"bird.mat": "ce013625030ba8dba906f756967f9e9ca394464a"})  # of "hello\n"
    (bird := served.parents[2] / "Exercise7/Data/bird.mat").parent.mkdir(parents=True)
    bird.write_bytes(b"changed")
    with pytest.raises(InputError, match="known hash"):
        fetch(base_url=url)
    assert [file.name for file in home.iterdir()] == ["ex1data1.txt"]
    bird.write_bytes(b"hello\n")
    fetch(base_url=url)
    bird.unlink()
    assert (fetch(base_url=url) / "bird.mat").read_bytes() == b"hello\n"


def test_a_failed_download_says_what_else_to_do(home, server):
    with pytest.raises(InputError, match=r"404.*JAXML_DATA"):
        fetch(base_url=server[0] + "/elsewhere")


def test_files_are_looked_for_in_order(home, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXML_DATA", str(tmp_path / "chosen"))
    for folder in (home, tmp_path / "chosen", tmp_path / "config"):
        folder.mkdir()
        (folder / "a.txt").touch()
        assert locate("a.txt", tmp_path / "config") == folder / "a.txt"


@pytest.mark.parametrize(
    ("name", "advice"),
    [("ex2data1.txt", "jaxml data fetch"), ("ex4data1.mat", "jaxml data fetch"), ("mine.csv", "Check its name")],
)
def test_a_missing_file_says_how_to_get_it(home, name, advice):
    with pytest.raises(MissingDataError, match=advice):
        locate(name, home.parent)


@pytest.mark.parametrize("name", course.SHA256)
def test_the_pinned_hashes_are_those_of_the_course_files(course_file, name):
    assert hashlib.sha256(course_file(name).read_bytes()).hexdigest() == course.SHA256[name]
