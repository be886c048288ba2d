"""Reading a team's own labels, categories and implicit aspects."""

import shlex

import pytest
from reading import Reading, written

from labeler import Project
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind
from labeler.report.problems import described

TEXT = "Cheap wine , but we waited"
SCHEME = Scheme(categories=("drinks prices", "drinks quality", "service"))
WHOLE = "wine (drinks prices:POS), wine (drinks quality:NEG), service:NEG"
OPINIONS = [
    ("wine", "DRINKS#PRICES", "positive"),
    ("wine", "DRINKS#QUALITY", "negative"),
    ("NULL", "service", "negative"),
]


def xml(*elements):
    return f"<sentences><sentence><text>{TEXT}</text>{''.join(elements)}</sentence></sentences>"


def opinion(term, category, label):
    place = 'from="0" to="0"' if term == "NULL" else 'from="6" to="10"'
    return f'<Opinion target="{term}" category="{category}" polarity="{label}" {place}/>'


LAYOUTS = {
    "a.txt": f"{TEXT}####{OPINIONS}",
    "a.xml": xml(*(opinion(*each) for each in OPINIONS)),
    "a.csv": "text,term,category,label\n" + "".join(f'"{TEXT}",{",".join(x)}\n' for x in OPINIONS),
    "blank.tsv": "Review\tAspect\tAspect Category\tPolarity\n"
    + "".join("\t".join([TEXT, *x]).replace("NULL", "") + "\n" for x in OPINIONS),
    "a.jsonl": [
        {
            "text": TEXT,
            "aspects": [
                {"start": None, "end": None, "category": "service", "sentiment": "NEG"},
                {"start": 6, "end": 10, "category": "drinks quality", "sentiment": "NEG"},
                {"text": "wine", "category": "drinks prices", "sentiment": "POS"},
            ],
        }
    ],
}


@pytest.fixture
def read(tmp_path):
    def run(name, content, kind="jmasa", scheme=SCHEME, **options):
        found = Reading(written(tmp_path, name, content), Task(TaskKind(kind), scheme), **options)
        found.problems = [x.problem for x in found.opinions if x.problem]
        found.labels = [None if x.aspects is None else described(x, x.aspects) for x in found.posts]
        return found

    return run


@pytest.mark.parametrize("name", LAYOUTS)
def test_categories_and_implicit_aspects_are_labels_where_a_task_can_hold_them(read, name):
    found = read(name, LAYOUTS[name])
    assert (found.labels, found.dropped, found.posts[0].extra) == ([WHOLE], {}, None)
    found = read(name, LAYOUTS[name], "sentence")
    assert found.labels == ["drinks prices:POS, drinks quality:NEG, service:NEG"]
    found = read(name, LAYOUTS[name], "masc")
    assert (found.labels, found.dropped) == ([WHOLE.rpartition(",")[0]], {"implicit_aspects": 1})
    [suggested] = read(name, LAYOUTS[name], suggestions=True).entries
    assert described(suggested.post, suggested.opinions[0].aspects) == WHOLE


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_unknown_category_is_a_problem_and_the_post_is_kept(read, name):
    found = read(name, LAYOUTS[name], scheme=Scheme(categories=("service", "drinks prices")))
    assert found.labels == [None]
    assert "quality' is not service or drinks prices" in found.problems[0].lower()


def test_a_post_with_only_implicit_opinions_never_loses_them_in_silence(read, caplog):
    line = "They never came####[('NULL', 'service', 'negative')]"
    assert read("a.txt", line).labels == ["service:NEG"]
    assert not caplog.text
    found = read("a.txt", line, scheme=Scheme())
    assert (found.labels, found.reader.summaries[0].only_implicit) == (["no aspect"], 1)
    assert "only opinions are implicit" in caplog.text


def test_semeval_2014_does_not_say_which_term_a_category_is_about(read):
    term = '<aspectTerm term="wine" polarity="positive" from="6" to="10"/>'
    category = '<aspectCategory category="service" polarity="negative"/>'
    found = read("a.xml", xml(term, category))
    assert found.labels == ["wine (POS), service:NEG"]
    assert found.reader.summaries[0].without_category == 1
    assert read("a.xml", xml(term, category), "sentence").labels == ["service:NEG"]
    assert read("a.xml", xml(category), "sentence").labels == ["service:NEG"]
    assert "needs a sentence project" in read("a.xml", xml(category)).problems[0]
    assert read("a.xml", xml(term), "sentence").problems == ["its aspects have no category"]


@pytest.mark.parametrize(
    ("text", "terms", "starts"),
    [
        ("Tea , the best tea", ["tea"], [15]),
        ("tea cake and tea", ["tea cake", "tea"], [0, 13]),
        ("tea and tea", ["tea", "tea"], [0, 8]),
        ("tea and tea", ["tea"], None),
        ("tea , tea and tea", ["tea", "tea"], None),
    ],
)
def test_a_term_that_occurs_twice_is_placed_only_if_its_line_shows_where(read, text, terms, starts):
    found = read("a.txt", f"{text}####{[(x, 'service', 'positive') for x in terms]}")
    aspects = found.posts[0].aspects
    assert (aspects and [each.start for each in aspects]) == starts
    assert starts or "ambiguous" in found.problems[0]


def test_a_sentence_project_reads_a_row_or_a_column_for_each_category(read):
    scheme = Scheme(categories=("food", "service", "price"))
    for column in ("category", "aspect"):
        rows = f"text,{column},label\nFine,Food,pos\nFine,service,neg\n"
        assert read("a.csv", rows, "sentence", scheme).labels == ["food:POS, service:NEG"]
    rows = "text,Food,Service,price\na,1,-1,12\nb,-2,none,8\nc,,,9\nd,1,odd,7\n"
    names = {"1": "POS", "-1": "NEG", "-2": "NONE"}
    found = read("a.csv", rows, "sentence", scheme, labels=names)
    assert found.labels == ["food:POS, service:NEG", "no aspect", None, None]
    assert found.posts[0].extra == {"price": "12"}
    assert "'odd'" in found.problems[0]


def test_label_studios_flat_exports_keep_each_mark_with_its_category(read):
    def spans(*names):
        return [{"start": 6, "end": 10, "text": "wine", "labels": [x]} for x in names]

    row = {"text": TEXT, "id": 1, "annotation_id": 1, "annotator": 1, "categories_shown": 1}
    row |= {"aspect": spans("POS", "NEG"), "category": spans("drinks prices", "drinks quality")}
    found = read("a.json", [row | {"implicit": "service:NEG"}])
    assert (found.labels, found.posts[0].extra) == ([WHOLE], None)
    both = {"choices": ["service:NEG", "drinks prices:POS"]}
    assert read("a.json", [row | {"implicit": both}]).labels[0].count("drinks prices:POS") == 2


def test_an_aspect_that_has_lost_one_offset_is_not_taken_for_implicit(read):
    aspect = {"start": None, "end": 10, "category": "service", "sentiment": "NEG"}
    assert read("a.jsonl", [{"text": TEXT, "aspects": [aspect]}]).skipped == [("row 1", "bad")]


def test_an_aspect_may_list_several_categories(read):
    rows = f'text,term,category,label\n"{TEXT}",wine,"drinks prices, service",pos\n'
    assert read("a.csv", rows).labels == ["wine (drinks prices:POS), wine (service:POS)"]


@pytest.mark.parametrize(
    ("name", "content", "label"),
    [
        ("a.csv", "text,term,label\nok tea,tea,4.0", "4"),
        ("a.jsonl", [{"text": "ok tea", "aspects": [{"text": "tea", "sentiment": 0}]}], "0"),
        ("a.jsonl", [{"text": "ok tea", "label": [[3, 6, 4]]}], "4"),
        ("a.jsonl", [{"text": "ok tea", "label": [[3, 6, "Mixed"]]}], "mixed"),
        (
            "a.json",
            [{"words": ["ok", "tea"], "aspects": [{"from": 1, "to": 2, "polarity": 4}]}],
            "4",
        ),
        ("a.txt", "ok tea####[('tea', -1)]", "-1"),
        ("a.txt", "ok tea####[('tea', 'conflict')]", "mixed"),
        ("a.apc", "ok $T$\ntea\nvery good", "very good"),
        ("a.conll", "ok O\ntea B--1", "-1"),
        ("a.conll", "ok O\ntea B-so-so", "so-so"),
        ("a.conll", "ok O\ntea B-VERY_GOOD", "very good"),
        ("a.conll", "ok\tO\ntea\tNN\tB-very good", "very good"),
        ("a.tsv", "index\t#1 Label\t#2 ImageID\t#3 String\n1\t0\ta.jpg\tok $T$\ttea", "Negative"),
    ],
)
def test_every_reader_takes_a_teams_own_labels(read, name, content, label):
    labels = ("-1", "0", "4", "mixed", "so-so", "very good", "Negative")
    scheme = Scheme(labels, renamed={"conflict": "mixed"})
    assert read(name, content, scheme=scheme).labels == [f"tea ({label})"]


def test_a_whole_post_may_have_the_label_0(read):
    rows = [{"text": "a", "label": 0}, {"text": "b", "label": 1.0}, {"text": "c", "label": None}]
    assert read("a.jsonl", rows, "sentence", Scheme(("0", "1"))).labels == ["0", "1", None]


@pytest.mark.parametrize(
    ("task", "name", "content", "labels", "categories"),
    [
        ("sentence", "a.csv", "text,label\na,10\nb,2.0\nc,-1\nd,+3", "-1,2,3,10", ""),
        ("sentence", "a.csv", "text,label\na,FAVOR\nb,NONE\nc,favor", "FAVOR,None", ""),
        (
            "jmasa",
            "a.csv",
            "text,term,label\na b,a,it's so\na b,b,pos\nc,c,$(x)",
            "POS,it's so,$(x)",
            "",
        ),
        (
            "jmasa",
            "a.txt",
            "a####[('a', 'food:taste', 'conflict'), ('NULL', 'staff', 'negative')]\n"
            "b####[('NULL', 'price', 'positive')]",
            "POS,NEG,conflict",
            "food taste,staff,price",
        ),
        (
            "jmasa",
            "a.jsonl",
            [{"text": "a b", "aspects": [{"text": x, "sentiment": x * 2} for x in "ab"]}],
            "aa,bb",
            "",
        ),
    ],
)
def test_following_the_offer_gives_every_label(
    cli, project, tmp_path, task, name, content, labels, categories
):
    settings = project.folder / "labeler.toml"
    settings.write_text(f'task = "{task}"\n{settings.read_text()}')
    path = written(tmp_path, name, content)
    command = cli("import", path).err.partition("run `labeler ")[2].partition("` and")[0]
    assert cli(*shlex.split(command)).code == 0
    report = cli("import", path, "--json").json
    assert (report["problems"], report["dropped"], report["offer"]) == ([], {}, None)
    with Project(project.folder) as changed:
        assert ",".join(changed.scheme.labels) == labels
        assert ",".join(changed.scheme.categories) == categories
        assert all(each.aspects for each in changed.posts())
        assert changed.problems() == []


def test_the_offer_keeps_labels_in_use_and_says_why_a_scheme_cannot_grow(project, tmp_path):
    def offer(*labels):
        rows = "text,term,label\n" + "".join(f"{x} it,it,{x}\n" for x in labels)
        return project.import_files(written(tmp_path, "a.csv", rows)).offer

    assert offer("NEU") is None
    assert "--labels POS,NEU,NEG,joy,anger`" in offer("joy", "anger")
    assert "from 2 to 12 labels, not 13" in offer(*"abcdefghij")
