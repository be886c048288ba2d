"""Pictures of every kind, and by link."""

import base64
import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from support import LABELLED, write_jsonl

from labeler.pictures import download as downloading
from labeler.pictures.decode import open_picture

RED, WHITE = (255, 0, 0), (255, 255, 255)


def half_red(mode="RGB", rest="white"):
    """Red on the left."""
    picture = Image.new("RGBA", (64, 32), rest)
    picture.paste("red", (0, 0, 32, 32))
    return picture.convert(mode)


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    half_red().rotate(90, expand=True).save(path, exif=exif)


KINDS = {
    "exif.jpg": rotated,
    "exif.webp": rotated,
    "cmyk.jpg": half_red("CMYK").save,
    "clear.png": half_red("RGBA", (0, 0, 0, 0)).save,
    "clear.gif": half_red("RGBA", (0, 0, 0, 0)).save,
    "clear.webp": half_red("RGBA", (0, 0, 0, 0)).save,
    "keyed.png": partial(half_red(rest="blue").save, transparency=(0, 0, 255)),
    "moving.gif": partial(half_red().save, save_all=True, append_images=[half_red(rest="blue")]),
}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_comes_out_upright_and_on_white(tmp_path, name):
    KINDS[name](tmp_path / name)
    picture = open_picture(tmp_path / name, 32)
    assert (picture.mode, picture.size) == ("RGB", (32, 16))
    found = (*picture.getpixel((4, 8)), *picture.getpixel((28, 8)))
    assert found == pytest.approx(RED + WHITE, abs=12)


def test_sixteen_bits_keep_their_grey(tmp_path):
    Image.new("I;16", (8, 8), 32768).save(tmp_path / "a.png")
    assert open_picture(tmp_path / "a.png").getpixel((0, 0)) == (128, 128, 128)


def test_no_odd_picture_fails_a_batch(cli, project, tmp_path, monkeypatch, tiny_models):
    monkeypatch.setenv("LABELER_MODEL__CAPTIONER", tiny_models.vlm)
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    for name, size in {"dot.png": (1, 1), "line.png": (5000, 1), "three.png": (9, 3)}.items():
        Image.new("RGB", size).save(tmp_path / name)
    half_red().save(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:400])
    (tmp_path / "empty.png").touch()
    names = ["dot.png", "line.png", "three.png", "good.jpg", "cut.jpg", "empty.png", "data:x,@"]
    rows = [row | {"image": name} for row, name in zip(LABELLED, names, strict=False)]
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows), "--split", "train")
    assert cli("retrain", "--json").json["model"]["labels"] == len(rows)
    assert len(cli("predict", tmp_path / "a.jsonl").out.splitlines()) == len(rows)


def test_a_data_uri_is_kept_in_the_project(project, tmp_path):
    content = io.BytesIO()
    half_red().save(content, "BMP")
    uri = "data:image/bmp;base64," + base64.b64encode(content.getvalue()).decode()
    (tmp_path / "a.csv").write_text(f'text,image\nHello,"{uri}"\n')
    assert [project.import_files(tmp_path / "a.csv").added for _ in range(2)] == [1, 0]
    [post] = project.posts()
    assert post.picture_path.startswith(str(project.folder))
    assert (len(post.image) < 50, open_picture(post.picture_path).size) == (True, (64, 32))


@pytest.fixture
def site(tmp_path):
    """Serves `tmp_path`. `/to/ADDRESS` redirects."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.path.startswith("/to/"):
                self.send_response(302)
                self.send_header("Location", self.path.removeprefix("/to/"))
                self.end_headers()
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    half_red().save(tmp_path / "a.png")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetched(cli, project, tmp_path, *addresses):
    rows = [row | {"image": each} for row, each in zip(LABELLED, addresses, strict=False)]
    report = cli("import", write_jsonl(tmp_path / "a.jsonl", rows), "--json").json
    assert (report["linked_pictures"], report["missing_pictures"]) == (len(rows), 0)
    result = cli("pictures")
    assert result.code == 0, result.err
    return [post.picture_path is not None for post in project.posts()], result.err


def test_links_are_fetched_once_when_needed(cli, project, site, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_PICTURES__TRUSTED_HOSTS", '["127.0.0.1"]')
    paths = ["a.png", "a.png", f"to/{site.url}/a.png", "gone.png", "a.jsonl"]
    found, notes = fetched(cli, project, tmp_path, *(f"{site.url}/{x}" for x in paths), "http://[")
    assert found == [True, True, True, False, False, False]
    assert ("3 linked pictures" in notes, site.asked.count("/a.png")) == (True, 2)
    cli("pictures")
    assert site.asked.count("/a.png") == 2


def test_a_private_address_is_not_asked(cli, project, site, tmp_path):
    found, notes = fetched(cli, project, tmp_path, f"{site.url}/a.png")
    assert (found, site.asked, "pictures.trusted_hosts" in notes) == ([False], [], True)


def test_a_redirect_is_checked_too(cli, project, site, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_PICTURES__TRUSTED_HOSTS", '["127.0.0.1"]')
    targets = [f"http://localhost:{site.server_port}/a.png", (tmp_path / "a.png").as_uri()]
    found, _ = fetched(cli, project, tmp_path, *(f"{site.url}/to/{each}" for each in targets))
    assert (found, "/a.png" in site.asked) == ([False, False], False)


def test_a_public_host_is_reached_at_the_address_that_was_checked(site, monkeypatch):
    answers = [[(0, 0, 0, "", ("127.0.0.1", 0))]]
    resolve = downloading.socket.getaddrinfo
    monkeypatch.setattr(downloading, "is_public", lambda _: True)
    monkeypatch.setattr(
        downloading.socket,
        "getaddrinfo",
        lambda host, *x, **y: resolve(host, *x, **y) if host == "127.0.0.1" else answers.pop(),
    )
    with downloading.new_client() as client:
        content = downloading.download(client, f"http://a.test:{site.server_port}/a.png", ())
    assert content.startswith(b"\x89PNG")


def test_a_huge_picture_is_cut_off(site, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_PICTURE_BYTES", 10)
    with downloading.new_client() as client, pytest.raises(downloading.DownloadError, match="over"):
        downloading.download(client, f"{site.url}/a.png", ["127.0.0.1"])


def test_which_addresses_are_public():
    private = "127.0.0.1 10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fd00::1 fe80::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 ::10.0.0.1"
    assert not any(map(downloading.is_public, f"{private} {wrapped}".split()))
    assert all(map(downloading.is_public, ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822"]))
