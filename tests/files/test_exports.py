"""Writing each format, and reading it back."""

import csv
import io
import json
from dataclasses import replace

import openpyxl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import LABELLED, pool, post, record, studio_task, write_jsonl

from labeler import Aspect, Post, Project, Role
from labeler.core.posts import in_reading_order
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind
from labeler.files import flat
from labeler.files.export import TEXT_WRITERS
from labeler.files.reader import FileReader
from labeler.formats import parquet, workbook
from labeler.formats.output import Output

FILES = {
    "jsonl": "a.jsonl",
    "csv": "a.csv",
    "tsv": "a.tsv",
    "xlsx": "a.xlsx",
    "parquet": "a.parquet",
    "conll": "a.conll",
    "label-studio": "a.json",
    "huggingface": "folder",
    "twitter": "a.json",
}


LABELS = ["0", "1", "-1", "very good", "so-so", "NA", "=x", "😀", "טוב", "好", "O", '<b>"$']
CATEGORIES = ["food", "FOOD#PRICE", "7", "N/A", "@staff", "服务"]


def read_back(path, task):
    found = FileReader(task, path.parent / "kept").read(path, with_labels=True)
    return [entry.post for _, entry in found]


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    def run(kind, items, task=Task.JMASA, columns=("=note",)):
        path, output = tmp_path_factory.mktemp("out") / FILES[kind], Output(task, [*columns])
        if kind in TEXT_WRITERS:
            with path.open("w", encoding="utf-8", newline="") as file:
                TEXT_WRITERS[kind](items, output, file)
        else:
            writers = {"xlsx": workbook.write, "parquet": parquet.write}
            writers.get(kind, parquet.write_splits)(items, output, path)
        return read_back(path, task), output.losses

    return run


def tasks(kinds=tuple(TaskKind)):
    def names(among, fewest):
        return st.builds(lambda x, n: tuple(x[:n]), st.permutations(among), st.integers(fewest, 12))

    own = st.builds(Scheme, names(LABELS, 2), st.just(()) | names(CATEGORIES, 1))
    return st.builds(Task, st.sampled_from(kinds), st.one_of(st.just(Scheme()), own, own))


@st.composite
def posts(draw, task):
    def opinions(fewest):
        """A label for each of some categories. None is as from before the project had any."""
        named = st.lists(
            st.sampled_from(task.categories or [None]), min_size=fewest, max_size=2, unique=True
        )
        categories = [None] * fewest if is_older else draw(named)
        return [(draw(st.sampled_from(task.labels or [None])), x) for x in categories]

    is_older = not task.categories or draw(st.integers(0, 4)) == 4
    gaps = st.lists(
        st.sampled_from([*"ab '=@#-\",;\t\r\n😍\u2028é\x07", "Paris", "_x0041_"]), max_size=5
    )
    text, aspects = "".join(draw(gaps)), []
    for _ in range(draw(st.integers(task.spans_are_given, 3))):
        word = draw(st.sampled_from(["Paris", "New York", "a\nb", "😍", "=1"]))
        aspects += [Aspect(len(text), len(text) + len(word), *x) for x in opinions(1)]
        text += word + "".join(draw(gaps))
    aspects *= task.has_spans
    aspects += [Aspect(0, 0, *x) for x in opinions(0)] if task.has_implicit else []
    made = Post(
        id=draw(st.sampled_from(["p1", "007", "-1", "NA", "1234567890123456789012"])),
        text=text + draw(st.sampled_from(["!", "! ", "!\n"])),
        image=draw(st.sampled_from([None, "a b.jpg"])),
        caption=draw(st.sampled_from([None, "+a dog"])),
        role=draw(st.sampled_from(Role)),
        aspects=in_reading_order(aspects),
        extra=draw(st.sampled_from([None, {"=note": "@you\n😍"}])),
    )
    if is_older and not task.has_spans:
        made = made.with_sentiment(draw(st.sampled_from(task.labels)))
    bare = task.without_label(made)
    return draw(st.sampled_from([bare, replace(bare, aspects=made.aspects)]))


@pytest.mark.parametrize("kind", [kind for kind in FILES if kind != "twitter"])
@given(st.data())
def test_export_then_import_gives_the_same_posts(round_trip, kind, data):
    task = data.draw(tasks([x for x in TaskKind if (kind, x) != ("conll", "sentence")]))
    items = data.draw(st.lists(posts(task), min_size=1, max_size=4))
    back, _ = round_trip(kind, items, task)
    order = (lambda x: x.role) if kind == "huggingface" else (lambda _: 0)
    assert sorted(back, key=order) == sorted(items, key=order)


@given(tasks(), st.sampled_from(["csv", "tsv", "jsonl"]), st.data())
def test_a_row_per_aspect_imports_back_as_the_same_label(tmp_path_factory, task, kind, data):
    item = data.draw(posts(task).filter(lambda each: each.aspects))
    path = tmp_path_factory.mktemp("rows") / f"a.{kind}"
    rows = flat.aspect_rows([item], task, [], None, labels_only=False)
    flat.write_flat(rows, kind, path, Output(task))
    [back] = read_back(path, task)
    assert (back.id, back.text, back.aspects) == (item.id, item.text, item.aspects)


@given(tasks(), st.data())
def test_twitter_json_keeps_every_aspect_or_says_what_changed(round_trip, task, data):
    def spans(each):
        return each.aspects and [
            (each.text[slice(*x.span)], x.category, x.sentiment) for x in each.aspects
        ]

    item = data.draw(posts(task))
    [back], losses = round_trip("twitter", [item], task)
    assert spans(back) == spans(item) or any("spacing" in loss for loss in losses)
    assert "".join(back.text.split()) == "".join(item.text.split())
    assert len({replace(x, text="", aspects=None, spans=()) for x in (back, item)}) == 1
    assert back.extra == item.extra


@pytest.mark.parametrize("kind", ["conll", "twitter"])
def test_a_span_inside_a_word_is_reported(cli, tmp_path, kind):
    rows = [record("a [Paris+]ian", id="cut"), record("in [Paris+], too", id="whole")]
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows))
    error = cli("export", "--format", kind).err
    assert ("Post cut: a word is cut in two" in error, "whole" in error) == (True, False)


def test_cells_stay_text_in_a_spreadsheet(cli, tmp_path):
    row = {"id": "+1", "text": "=cmd()", "image": "@a", "caption": "-b", "=x": "007"}
    cli("import", write_jsonl(tmp_path / "a.jsonl", [row]))
    header, cells = csv.reader(io.StringIO(cli("export", "--all", "--format", "csv").out))
    assert (header[-1], cells[:4]) == ("'=x", ["'+1", "'=cmd()", "'@a", "'-b"])
    cli("export", "--all", "-o", tmp_path / "a.xlsx")
    filled = [
        x for each in openpyxl.load_workbook(tmp_path / "a.xlsx").active for x in each if x.value
    ]
    assert {cell.data_type for cell in filled} == {"s"}
    assert {cell.value for cell in filled} >= {*row.values()}


def test_other_columns_are_carried_through(cli, tmp_path):
    row = record("[Oslo+]", id="a", likes=3, tags=["x"], odd=float("nan"))
    cli("import", write_jsonl(tmp_path / "a.jsonl", [row]))
    cli("import", write_jsonl(tmp_path / "b.jsonl", [{"id": "a", "text": "Oslo", "lang": "en"}]))
    exported = json.loads(cli("export").out)
    assert [*exported.items()][-3:] == [("likes", 3), ("tags", ["x"]), ("lang", "en")]


@pytest.mark.parametrize("kind", FILES)
def test_predictions_come_only_on_request_and_never_return_as_labels(cli, trained, tmp_path, kind):
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(3)))
    path = tmp_path / FILES[kind]
    if kind in TEXT_WRITERS:
        assert "gmp-1" not in cli("export", "--all", "--format", kind).out
        assert "gmp-1" in cli("export", "--all", "--format", kind, "--predictions").out
    assert cli("export", "--all", "--format", kind, "--predictions", "-o", path).code == 0
    with Project(tmp_path / "other") as other:
        assert other.import_files(path).labels_added == len(LABELLED)
        assert other.posts() == trained.posts()


def test_datasets_loads_the_folder(cli, project, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    import datasets

    Image.new("RGB", (30, 20), "red").save(tmp_path / "a.png")
    (tmp_path / "broken.png").write_text("no picture")
    rows = [record("😍 [Oslo+]", image="a.png", likes=3), record("hello", image="broken.png")]
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows), "--split", "train")
    task = studio_task("Rome", ("al@example.com", "[Rome-]"), ("bo@example.com", "[Rome-]"))
    cli("import", write_jsonl(tmp_path / "b.jsonl", [task]), "--split", "dev")
    cli("sample", "--per-combo", "POS=4", "--seed", "17")
    folder = tmp_path / "set"
    assert "missing or unreadable" in cli("export", "--format", "huggingface", "-o", folder).err

    loaded = datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")
    first, second = loaded["train"]
    assert (first["image"].size, first["aspects"], first["likes"]) == (
        (30, 20),
        rows[0]["aspects"],
        "3",
    )
    assert (second["image"], second["aspects"], len(loaded["validation"])) == (None, [], 1)
    card = (folder / "README.md").read_text()
    for line in ("| All | 2 | 1 |", "seed 17", "| POS | 4 | 1 |", "| 1 | 100.0 | 100.0 | - |"):
        assert line in card
    assert "example.com" not in card

    assert "not an empty folder" in cli("export", "--format", "huggingface", "-o", folder).err
    with Project(tmp_path / "other") as other:
        other.import_files(folder)
        [back] = other.posts([project.posts()[0].id])
        assert (Image.open(back.picture_path).size, back.aspects) == (
            (30, 20),
            post("😍 [Oslo+]").aspects,
        )


@pytest.mark.parametrize("kind", FILES)
def test_carried_columns_come_back_and_never_as_the_label(round_trip, kind):
    extra = {"target": "Rome", "label": "negative", "context": "A trip", "annotator": "al"}
    item = replace(post("[Oslo+] Rome", role=Role.TRAIN, extra=extra), id="1")
    assert round_trip(kind, [item], columns=[*extra])[0] == [item]


def test_the_suffix_gives_the_format(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [record("[Oslo+]", id="a")]))
    for name in ("x.parquet", "x.tsv"):
        cli("export", "-o", tmp_path / name)
    assert pq.read_table(tmp_path / "x.parquet")["text"].to_pylist() == ["Oslo"]
    assert (tmp_path / "x.tsv").read_text("utf-8-sig").startswith("id\ttext\t")
    assert "no format '.xls'" in cli("export", "-o", tmp_path / "x.xls").err


@pytest.mark.parametrize("name", ["labeler.db", "labeler.db-wal", "labeler.toml", "models/a.csv"])
def test_the_projects_own_files_are_never_replaced(cli, project, tmp_path, name):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [record("[Oslo+]")]))
    (tmp_path / "link").symlink_to(project.folder / name)
    for target in (project.folder / name, tmp_path / "link"):
        assert "project's own files" in cli("export", "-o", target).err
    assert cli("export", "-o", project.folder / "labels.jsonl").code == 0


def test_a_replaced_file_keeps_its_mode(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [record("[Oslo+]")]))
    for name in ("x.csv", "x.xlsx", "x.parquet"):
        (path := tmp_path / name).touch()
        path.chmod(0o640)
        cli("export", "-o", path)
        assert (path.stat().st_mode & 0o777, path.stat().st_size > 0) == (0o640, True)


def test_each_row_is_exported_and_no_text_as_both_train_and_test(cli, tmp_path):
    rows = [record("[Oslo+]", shop=x, split=y) for x, y in (("A", "train"), ("B", "test"))]
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows))
    exported = map(json.loads, cli("export").out.splitlines())
    assert [(x["shop"], x["split"]) for x in exported] == [("A", "test"), ("B", "test")]


def test_only_the_posts_that_were_written_are_counted(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": "a"}, {"text": "b" * 40_000}]))
    assert "Exported 1 post." in cli("export", "--all", "-o", tmp_path / "a.xlsx").err


def test_the_data_card_has_the_scheme_as_text(project, tmp_path):
    (tmp_path / "guide.txt").write_text("Be fair.\n```\n<img src=x>")
    labels = {"a|b": "<b>Both</b>\n[x](y)", "1": ""}
    project.set_scheme(
        labels=labels, categories=["food"], guideline=tmp_path / "guide.txt", language="no"
    )
    aspect = {"start": None, "end": None, "category": "food", "sentiment": "a|b"}
    rows = [{"text": "Nam", "aspects": [aspect], "split": "train"}]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    project.export(tmp_path / "set", format="huggingface")
    card = (tmp_path / "set" / "README.md").read_text()
    assert card.startswith('---\nlanguage:\n- "no"\n')
    assert r"| a\|b | \<b\>Both\</b\> \[x\](y) | 1 |" in card
    assert "| food |  | 1 |" in card
    assert "````text\nBe fair.\n```\n<img src=x>\n````" in card


def test_a_named_set_exports_as_one_data_set(cli, project, tmp_path):
    rows = [
        record(f"{role} {word} [{role}{word}+]", split=role)
        for role in ("train", "dev", "test")
        for word in ("one", "two", "three")
    ]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    project.sample_per_combo("POS=1", with_dev=True, name="small")
    project.sample_per_combo("POS=2", seed=7)

    def splits(*options):
        return [
            x["split"]
            for x in csv.DictReader(io.StringIO(cli("export", "--format", "csv", *options).out))
        ]

    assert splits("--set-name", "small") == ["train", "dev", *["test"] * 3]
    assert splits("--set-name", "small", "--set", "dev") == ["dev"]
    assert splits("--set", "all") == ["train"] * 2 + ["dev"] * 3 + ["test"] * 3
    assert "Use small." in cli("export", "--set-name", "big").err
    cli("export", "--set-name", "small", "--format", "huggingface", "-o", tmp_path / "set")
    sizes = {x.stem: pq.read_metadata(x).num_rows for x in (tmp_path / "set" / "data").iterdir()}
    assert sizes == {"train": 1, "validation": 1, "test": 3}
    assert (
        "| POS | 1 | 1 |\n"
        in (tmp_path / "set" / "README.md").read_text().partition("## Quotas")[2]
    )
