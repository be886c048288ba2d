"""Reading the files that teams and other tools make."""

import datetime
import json
from dataclasses import replace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import post, read_entries, read_file, studio_task

from labeler import LabelerError, Post, Project, Role, Sentiment


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def problems(entries):
    return [opinion.problem for entry in entries for opinion in entry.opinions if opinion.problem]


@pytest.mark.parametrize(
    "content",
    [
        "Tweet ID,Full Text,imageUrl,Lang\n1234567890123456789,NA,a.jpg,en\n",
        "Review\n\nLang;post_id;Photo;Caption\nen;1234567890123456789;a.jpg;NA\n",
    ],
)
def test_columns_are_found_by_their_usual_names(file, content):
    expected = Post("1234567890123456789", "NA", "a.jpg", extra={"Lang": "en"})
    assert read_file(file("a.csv", content)) == [expected]


def test_columns_can_be_named_or_ruled_out(file):
    path = file("a.csv", "id,text,Said,pic\n1,a note,Hello,a.jpg\n")
    [found] = read_file(path, columns={"text": "said", "image": "pic", "id": ""})
    extra = {"original_id": "1", "original_text": "a note"}
    assert found == Post("", "Hello", "a.jpg", extra=extra)
    with pytest.raises(LabelerError, match="'picture' was not read as the image"):
        read_file(path, columns={"image": "picture"})


def test_two_possible_id_columns_are_reported_and_neither_is_used(cli, file):
    result = cli("import", file("a.csv", "post_id,comment_id,text\n1,2,a\n1,3,b\n"), "--json")
    assert (result.json["added"], "--id-column" in result.err) == (2, True)


@pytest.mark.parametrize("ids", [("7", "8", "7"), ("7", "8", "9"), ("", "", "")])
def test_a_row_per_aspect_becomes_one_post(file, ids):
    rows = [
        "Oslo barely has a bar,BAR,neg,drink",
        "Hello,,,",
        "Oslo barely has a bar ,Oslo,Positive,",
    ]
    lines = (f"{post_id},{row}\n" for post_id, row in zip(ids, rows, strict=True))
    found = read_file(file("a.csv", "id,sentence,term,polarity,topic\n" + "".join(lines)))
    expected = replace(post("[Oslo+] barely has a [bar-]"), extra={"topic": [None, "drink"]})
    assert found == [replace(expected, id=ids[0]), Post(ids[1], "Hello")]


def test_retweets_in_such_a_table_stay_apart(file):
    found = read_file(file("a.csv", "id,text,aspect,label\n1,Oslo,Oslo,POS\n2,Oslo,Oslo,NEG\n"))
    assert [(x.id, x.aspects[0].sentiment) for x in found] == [("1", "POS"), ("2", "NEG")]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ("Oslo,POS,,", "ambiguous: it occurs 2 times"),
        ("Rome,POS,,", "not among the text's words"),
        ("and,conflict,,", "'conflict' is not POS"),
        ("and,,,", "has no sentiment"),
        (",POS,,", "a sentiment and no aspect"),
        ("Oslo,POS,1,5", "holds 'slo', not 'Oslo'"),
        ("Oslo,POS,a,b", "not a whole number"),
    ],
)
def test_an_unclear_label_is_reported_and_its_post_is_kept(cli, project, file, cells, problem):
    header = "text,aspect,sentiment,from,to\n"
    path = file("a.csv", f"{header}Oslo and Oslo,{cells}\n")
    for _ in range(2):
        result = cli("import", path, "--json")
        assert (result.json["labels_added"], result.json["labels_left_out"]) == (0, 1)
        assert ("a.csv, row 2" in result.err, problem in result.err) == (True, True)
    assert len(project.next_posts(1)) == 1

    cli("import", file("b.csv", f"{header}Oslo and Oslo,Oslo,POS,9.0,13.0\n"))
    cli("import", path)
    assert project.posts()[0].aspects == post("Oslo and [Oslo+]").aspects


def test_numbers_are_labels_only_once_they_are_named(cli, project, file):
    path = file("a.csv", "text,aspect,label\nOslo,Oslo,2.0\n")
    assert cli("import", path, "--json").json["labels_added"] == 0
    assert cli("import", path, "--labels", "0=neg,2=pos", "--json").json["labels_added"] == 1
    assert project.posts()[0].aspects[0].sentiment is Sentiment.POS


@pytest.mark.parametrize("quoted", ['" $T$ , " said Al', '""" $T$ , "" said Al"'])
def test_tomberts_tsv(file, quoted):
    rows = [f"1\t2\t9.jpg\t{quoted}\tOslo", '2\t0\t9.jpg\t" Oslo , " said $T$\tAl']
    path = file("a.tsv", "\n".join(["index\t#1 Label\t#2 ImageID\t#3 String\t#3 String", *rows]))
    assert read_file(path) == [post('" [Oslo+] , " said [Al-]', image="9.jpg")]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Our posts"],
        [],
        ["ID", "Text", "Day"],
        [7.0, "NA", datetime.date(2026, 1, 2)],
        [],
    ):
        book.active.append(row)
    book.create_sheet("Notes").append(["Nothing here"])
    more = book.create_sheet("More")
    for row in (["text", "id"], [1984, "1234567890123456789"]):
        more.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_file(tmp_path / "a.xlsx") == [
        Post("7", "NA", extra={"Day": "2026-01-02"}),
        Post("1234567890123456789", "1984"),
    ]
    more.append(["rounded", 1234567890123456789])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LabelerError, match=r"sheet More, row 3: the id .* rounded"):
        read_file(tmp_path / "a.xlsx")


def test_parquet(tmp_path):
    columns = {"tweet_id": [2**62 + 1], "text": ["NA"], "split": ["validation"], "label": [1]}
    columns |= {"at": [datetime.date(2026, 1, 2)], "likes": [3.0], "gap": [float("nan")]}
    names = {"label": {"_type": "ClassLabel", "names": ["positive", "negative"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": names}})}
    pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "a.parquet")
    expected = Post(str(2**62 + 1), "NA", role=Role.DEV, extra={"at": "2026-01-02", "likes": 3})
    assert read_file(tmp_path / "a.parquet", task="sentence") == [
        expected.with_sentiment(Sentiment.NEG)
    ]


def test_plain_lines_and_wrapped_lists(file):
    expected = [Post("", "text"), Post("", 'Plan B, "maybe"')]
    assert read_file(file("a.txt", '\ufefftext\r\n\r\nPlan B, "maybe"')) == expected
    wrapped = {"meta": {"count": 2}, "data": [{"Content": each.text} for each in expected]}
    assert read_file(file("a.json", wrapped)) == expected


@pytest.mark.parametrize(
    "tags",
    [
        "B-POS I-POS O B-NEG",
        "T-POS T-POS O T-NEG",
        "B-positive E-positive O S-negative",
        "I-POS I O U-NEG",
    ],
)
@pytest.mark.parametrize("name", ["a.conll", "a.txt"])
def test_conll(file, name, tags):
    rows = (
        f"{x} NNP {y}\r\n" for x, y in zip(["New", "York", "#", "Al"], tags.split(), strict=True)
    )
    path = file(name, "-DOCSTART- O\n\nIMGID:9\n" + "".join(rows))
    assert read_file(path) == [post("[New York+] # [Al-]", image="9.jpg")]


def test_entity_tags_are_aspects_only_in_mate(file):
    path = file("a.conll", "Oslo\tB-LOC\nAl\tB-PER\n")
    assert problems(read_entries(path)) == ["the sentiment 'LOC' is not POS, NEU or NEG"]
    assert read_file(path, task="mate")[0].given_spans == ((0, 4), (5, 7))


SEMEVAL = """<?xml version="1.0" encoding="UTF-8"?><Reviews><sentences>
<sentence id="a"><text>Fish &amp; tea</text><aspectTerms>
  <aspectTerm term="tea" polarity="negative" from="7" to="10"/></aspectTerms></sentence>
<sentence id="b"><text>Tea</text><Opinions>
  <Opinion target="NULL" polarity="negative" from="0" to="0"/>
  <Opinion target="Tea" category="X" polarity="positive" from="0" to="3"/>
  <Opinion target="Tea" category="Y" polarity="positive" from="0" to="3"/></Opinions></sentence>
<sentence id="c"><text>Hello</text></sentence>
<sentence id="d"><text>Tea</text>
  <aspectTerm term="Tea" polarity="conflict" from="0" to="3"/></sentence>
</sentences></Reviews>"""


def test_semeval(file):
    path = file("a.xml", SEMEVAL)
    entries = read_entries(path)
    labels = [post(x).aspects for x in ("Fish & [tea-]", "[Tea+]", "Hello")]
    assert [entry.post.aspects for entry in entries] == [*labels, None]
    assert problems(entries) == ["the sentiment 'conflict' is not POS, NEU or NEG"]
    assert read_file(path, task="masc")[-1] == Post("d", "Tea", spans=((0, 3),))
    bare = file("b.xml", "<sentences><sentence><text>Tea</text></sentence></sentences>")
    assert read_file(bare) == [Post("", "Tea")]


def test_label_studio_tasks(cli, project, file):
    tasks = [
        studio_task("😍 Oslo", ("a", "😍 [Oslo+]"), ("b", "😍 [Oslo+]"), topic="travel"),
        studio_task("Rome", ("a", "[Rome+]"), ("b", "[Rome-]")),
        studio_task("Lima", ("a", "[Lima+]")),
        studio_task("Cairo", ("a", "[Cairo+]")),
    ]
    tasks[2]["annotations"][0]["was_cancelled"] = True
    tasks[3]["predictions"] = tasks[3].pop("annotations")
    path = file("a.json", tasks)
    assert [cli("import", path, "--json").json["labels_added"] for _ in range(2)] == [4, 0]
    assert [x.aspects for x in project.posts()] == [post("😍 [Oslo+]").aspects, None, None, None]
    assert (project.posts()[0].extra, project.status().unsettled) == ({"topic": "travel"}, 1)


def test_a_dry_run_shows_what_would_be_read_and_changes_nothing(cli, project, file, tmp_path):
    path = file(
        "a.csv", 'Body,term,label,photo\nLoved Oslo,Oslo,pos,"data:image/png;base64,AAAA"\n'
    )
    out = cli("import", path, "--dry-run").out
    assert all(part in out for part in ("text from 'Body'", "Oslo (POS)", "Would add 1 post"))
    dry = cli("import", path, "--dry-run", "--json").json
    assert (project.status().posts, (project.folder / "pictures").exists()) == (0, False)
    assert cli("import", path, "--json").json == dry | {"preview": [], "language": "en"}

    fresh = Project(tmp_path / "fresh")
    assert (fresh.import_files(path, dry_run=True).added, fresh.folder.exists()) == (1, False)
