"""Every row of a file ends as a post or with a named outcome, however the file was saved."""

import gzip
import io
import json
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import Reading, marked, written
from sqlalchemy import select
from support import record, studio_task

from labeler import LabelerError, Post
from labeler.store.tables import label_revisions


@pytest.fixture
def read(tmp_path):
    return lambda name, content, **options: Reading(written(tmp_path, name, content), **options)


def test_rows_with_one_text_keep_their_own_columns(read):
    expected = [{"shop": "Graz"}, {"shop": "Lyon"}]
    plain = read("a.csv", "shop,review\nGraz,Slow till\nLyon,Slow till\n")
    assert [x.extra for x in plain.posts] == expected
    rows = [f"{x},Slow till and door,{y},neg" for y in ("till", "door") for x in ("Graz", "Lyon")]
    by_aspect = read("b.csv", "\n".join(["shop,review,aspect,label", *rows]))
    assert [x.extra for x in by_aspect.posts] == expected
    assert by_aspect.marked == ["Slow [till-] and [door-]"] * 2


def test_where_ids_are_those_of_posts_no_two_are_joined(read):
    rows = "id,text,aspect,label\n1,Oslo Rome,Oslo,pos\n1,Oslo Rome,Rome,neg\n2,Oslo Rome,,\n"
    assert read("a.csv", rows).marked == ["[Oslo+] [Rome-]", "Oslo Rome ?"]


def test_a_row_with_no_text_is_counted_and_the_rest_is_read(cli, read, tmp_path):
    reading = read("a.jsonl", '{"id": 1}\n{"text": "a"}\n{"text": NaN}\n{"text": " "}\n')
    assert reading.skipped == [(f"row {number}", "no_text") for number in (1, 3, 4)]
    result = cli("import", written(tmp_path, "a.csv", "id,text\n1,a\n2,\n3,b\n"), "--json")
    assert (result.code, result.json["added"]) == (0, 2)


def test_bad_rows_are_all_counted_and_ten_are_named(cli, project, tmp_path):
    path = written(tmp_path, "a.jsonl", '{"text": "a"}\n' + "{oops\n" * 12 + '{"text": "b"}\n')
    error = cli("import", path).err
    assert all(part in error for part in ("12 rows are bad", "row 11:", "--skip-bad"))
    assert ("row 12:" in error, project.posts()) == (False, [])
    assert cli("import", path, "--skip-bad", "--json").json["added"] == 2


def test_files_that_disagree_do_not_undo_a_correction(cli, project, tmp_path):
    files = [
        written(tmp_path, f"{n}.jsonl", [record(f"[Oslo{x}]", id="a")]) for n, x in enumerate("+-")
    ]
    correction = written(tmp_path, "c.json", [studio_task("Oslo", ("al", "[Oslo=]"), post_id="a")])
    seen = []
    for paths in (files, [correction], files):
        cli("import", *paths)
        seen += map(marked, project.posts())
    assert seen == ["Oslo ?", "[Oslo=]", "[Oslo=]"]


def test_the_history_keeps_categories_and_implicit_aspects(cli, project, tmp_path):
    line = "Fine tea####[('tea', 'drinks', 'positive'), ('NULL', 'service', 'negative')]"
    report = cli("import", written(tmp_path, "a.txt", line), "--json").json
    assert report["dropped"] == {"categories": 2, "implicit_aspects": 1}
    with project._workspace.database.read() as connection:
        kept = connection.scalar(select(label_revisions.c.submitted))
    assert [mark["category"] for mark in kept["marks"]] == ["drinks", "service"]


def test_a_text_that_a_spreadsheet_ran_as_a_formula_is_no_post(read):
    reading = read("a.csv", "text,stars\n#NAME?,1\n#NAME? is all I see,2\n")
    assert (reading.skipped, len(reading.posts)) == ([("row 2", "no_text")], 1)


def test_an_aspect_with_no_text_is_a_bad_row(read):
    reading = read("a.csv", "text,aspect,label\nOslo or Rome,Oslo,POS\n,Rome,NEG\n")
    assert reading.skipped == [("row 3", "bad")]


_CELLS = st.tuples(
    st.sampled_from(["", "1", "2"]),
    st.sampled_from(["", "Oslo Rome", "Rome"]),
    st.sampled_from(["", "Oslo", "Rome", "NULL"]),
    st.sampled_from(["POS", "NEG", "odd", "POS,stray,cells"]),
    st.sampled_from(["", "al", "bo"]),
)


@given(
    st.lists(_CELLS, min_size=1, max_size=8),
    st.sampled_from(["aspect", "note"]),
    st.sampled_from(["annotator", "shop"]),
    st.sampled_from(["jmasa", "masc", "sentence"]),
)
def test_the_rows_of_entries_and_outcomes_add_up(tmp_path_factory, rows, third, last, task):
    lines = map(",".join, [("id", "text", third, "label", last), *rows])
    path = written(tmp_path_factory.getbasetemp(), "sum.csv", "\n".join(lines))
    assert sum(each.rows for each in Reading(path, task).rows) == len(rows)


def test_a_row_per_annotator_is_settled_by_vote(read):
    rows = "text,aspect,label,rater\nOslo Rome,Oslo,pos,al\nOslo Rome,Rome,pos,bo\n"
    assert read("a.csv", rows).marked == ["Oslo Rome ?"]
    assert read("b.csv", rows + "Oslo Rome,Rome,pos,cy\n").marked == ["Oslo [Rome+]"]
    whole = "text,label,annotator,time,shop\nAce,neg,al,1,A\nAce,pos,bo,2,A\nAce,pos,cy,3,A\n"
    reading = read("c.csv", whole + "Ace,neg,di,4,B\n", task="sentence")
    assert (reading.marked, reading.entries[0].rows) == (["[Ace+]", "[Ace-]"], 3)


@pytest.mark.parametrize(("task", "second"), [("jmasa", "Oslo"), ("sentence", "Rome")])
def test_rows_that_disagree_dispute_the_label(read, task, second):
    rows = f"text,span,label\nOslo Rome,Oslo,pos\nOslo Rome,{second},neg\n"
    reading = read("a.csv", rows, task=task)
    assert reading.marked == ["Oslo Rome ?"]
    assert [x.aspects[0].sentiment for x in reading.opinions] == ["POS", "NEG"]


@pytest.mark.parametrize("ids", [{}, {"id": "1"}])
def test_in_masc_rows_about_different_spans_add_up(read, ids):
    rows = [record("[Oslo+] Rome", **ids), record("[Lima=]"), record("Oslo [Rome-]", **ids)]
    assert read("a.jsonl", rows, task="masc").marked == ["[Oslo+] [Rome-]", "[Lima=]"]


def test_a_carried_list_is_in_the_order_of_the_aspects(read):
    rows = "text,aspect,category,label\nPie and host,host,staff,neg\nPie and host,Pie,food,pos\n"
    assert read("a.csv", rows).posts[0].extra == {"category": ["food", "staff"]}


def test_an_aspect_in_a_held_out_row_holds_its_post_out(read):
    rows = "text,aspect,label,split\nOslo Rome,Oslo,pos,train\nOslo Rome,Rome,pos,test\n"
    assert [x.role for x in read("a.csv", rows).posts] == ["test"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.tsv",
            'id\ttext\n1\t"So\n2\tok\n3\t9" nails\n4\t12"\n',
            ['"So', "ok", '9" nails', '12"'],
        ),
        ("a.tsv", 'id\ttext\n1\t"So\n2\tok\n3\t12"\n', ['"So', "ok", '12"']),
        ("a.tsv", 'id\ttext\n1\t"So" good\n2\t"a\n\nb ""c"""\n', ['"So" good', 'a\n\nb "c"']),
        ("a.csv", 'id,text\n1,"So" good\n2,"a\n3, b"\n', ['"So" good', "a\n3, b"]),
        ("a.csv", 'text\nWet, cold\n"a, b"\n"So", no\n', ["Wet, cold", "a, b"]),
        ("a.csv", "text,\nWet, cold,\nok,\n", ["Wet, cold", "ok"]),
        ("a.csv", "id,text\n1,a\nid,text\n2,b\n", ["a", "b"]),
        ("a.csv", 'id,text\n1,"open\n2,b\n', ["b"]),
        ("a.tsv", "id\ttext" + "\tx" * 8 + ("\n1\ta" + "\tx" * 8) * 2, ["a", "a"]),
    ],
)
def test_quotes_and_commas_as_people_type_them(read, name, content, texts):
    assert [x.text for x in read(name, content).posts] == texts


def test_a_column_with_no_name_is_carried(read):
    assert read("a.csv", ",text,\n0,a,see this\n").posts[0].extra == {"column 3": "see this"}


@pytest.mark.parametrize(
    "content",
    [
        "no,said,kind\n1,Nice view,tweet\n2,Bad bed,post\n",
        "no,said,kind\n1,Nice view,text\n2,Bad bed,photo\n",
        "Review\nno,said\n1,Nice view\n2,Bad bed\n",
    ],
)
def test_a_row_of_data_or_a_title_is_never_the_header(read, content):
    with pytest.raises(LabelerError, match=r"among: no, said.*--text-column"):
        read("a.csv", content)
    assert len(read("a.csv", content, columns={"text": "said"}).posts) == 2


@pytest.mark.parametrize("top", [[["name", "about"], ["id", "Its number"]], []])
def test_merged_cells_are_filled_and_a_codebook_is_passed_over(tmp_path, caplog, top):
    book = openpyxl.Workbook()
    for row in (["text", "term", "label"], ["Oslo Rome", "Oslo", "pos"], [None, "Rome", "neg"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    legend = book.create_sheet("Legend")
    for row in (*top, ["text", "What they wrote"], ["label", "How they felt"]):
        legend.append(row)
    book.save(tmp_path / "a.xlsx")
    assert Reading(tmp_path / "a.xlsx").marked == ["[Oslo+] [Rome-]"]
    assert "Legend" in caplog.text


@pytest.mark.parametrize("text", ["é", "¿Niño?", "Größe: 5 €", "„Spaß“", "it’s £5", "Blåbær"])
@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_excels_encodings_give_the_same_posts(read, caplog, text, encoding, name):
    reading = read("a.csv", f"id,text\r\n1,{text}\r\n".encode(encoding))
    assert (reading.posts, f"Read as {name}" in caplog.text) == ([Post("1", text)], True)


@given(st.text("aé😂★❤\ufe0fÃ©字 ", min_size=1).filter(str.strip))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = written(tmp_path_factory.getbasetemp(), "utf8.csv", f"id,text\n1,{text}\n")
    assert Reading(path).posts == [Post("1", text)]


def test_an_encoding_can_be_named(cli, project, tmp_path):
    path = written(tmp_path, "a.csv", "text\nŁódź\n".encode("cp1250"))
    assert "no encoding 'latin-99'" in cli("import", path, "--encoding", "latin-99").err
    cli("import", path, "--encoding", "cp1250")
    assert [x.text for x in project.posts()] == ["Łódź"]


def test_half_an_emoji_and_nan(read):
    reading = read("a.jsonl", '{"id": 7.0, "text": "so \\ud83c", "image": NaN, "caption": NaN}')
    assert (reading.posts, reading.dropped) == ([Post("7", "so \ufffd")], {"broken_characters": 1})
    assert read("a.csv", "text,image,split\nNA,nan,NA\n").posts == [Post("", "NA")]


@pytest.mark.parametrize("content", ["id,text\n1,é\n", '{"id": 1, "text": "é"}\n'])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_gzip_and_stdin(read, monkeypatch, content, pack):
    name = "a.csv.gz" if content.startswith("id") else "a.jsonl.gz"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(content.encode()))))
    assert Reading(Path("-")).posts == read(name, pack(content.encode())).posts == [Post("1", "é")]


def test_a_cut_gzip_file_is_refused(read):
    with pytest.raises(LabelerError, match="incomplete gzip"):
        read("a.csv.gz", gzip.compress(b"text\na\n")[:-6])


ASPECTS = [record("[é+]")["aspects"], None]
PARQUET_VARIANTS = {
    "dictionary": {"text": pa.array(["é", "b"]).dictionary_encode()},
    "large strings": {"text": pa.array(["é", "b"], pa.large_string())},
    "bytes": {"text": ["é".encode(), b"b"]},
    "ids as floats": {"id": [1.0, 2.0]},
    "ids as decimals": {"id": pa.array([1, 2]).cast(pa.decimal128(20))},
    "nulls": {"image": pa.nulls(2), "split": pa.nulls(2), "more": pa.nulls(2)},
    "NaN": {"image": [float("nan")] * 2, "caption": [float("nan")] * 2},
    "aspects as JSON": {"aspects": [json.dumps(ASPECTS[0]), None]},
    "float offsets": {"aspects": [[{"start": 0.0, "end": 1.0, "sentiment": "POS"}], None]},
    "pandas index": {"__index_level_0__": [5, 9]},
}


@pytest.mark.parametrize("variant", PARQUET_VARIANTS)
def test_parquet_as_other_programs_write_it(tmp_path, variant):
    columns = {"id": [1, 2], "text": ["é", "b"], "aspects": ASPECTS} | PARQUET_VARIANTS[variant]
    for codec in ("snappy", "zstd", "gzip", "brotli", "lz4", "none"):
        pq.write_table(pa.table(columns), tmp_path / "a.parquet", 1, compression=codec)
        reading = Reading(tmp_path / "a.parquet")
        assert (reading.marked, reading.posts[1]) == (["[é+]", "b ?"], Post("2", "b"))


def test_parquets_nested_values_and_nanoseconds_are_carried(tmp_path):
    columns = {"text": ["a"], "grid": [[[1.5, float("nan")]]]}
    columns["at"] = pa.array([10**9 + 1], pa.timestamp("ns"))
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    expected = {"grid": [[1.5, None]], "at": "1970-01-01 00:00:01"}
    assert Reading(tmp_path / "a.parquet").posts[0].extra == expected


@pytest.mark.parametrize(
    "pattern", ["data/{}-00000-of-00001.parquet", "en/{}/0000.parquet", "reviews_{}.jsonl"]
)
def test_a_data_sets_file_names_give_the_roles(tmp_path, pattern):
    roles = {"train": "train", "validation": "dev", "test": "test"}
    for index, name in enumerate(roles):
        path = written(tmp_path, pattern.format(name), [{"text": name}])
        if path.suffix == ".parquet":
            pq.write_table(pa.table({"text": [name]}), path)
        if index == 0:  # a data set that was never split
            assert Reading(tmp_path).posts[0].role is None
    assert {x.text: x.role for x in Reading(tmp_path).posts} == roles
    assert Reading(path).posts[0].role == ("test" if "-of-" in pattern else None)
