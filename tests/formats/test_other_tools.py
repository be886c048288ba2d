"""The layouts of other tools, data sets and networks."""

import io

import pytest
from reading import Reading, written
from support import record, studio_task

from labeler import LabelerError
from labeler.core.records import task_post
from labeler.core.tasks import Task
from labeler.formats import jsonl

TEXT = "Warm bread but a cold soup"
BOTH = "Warm [bread+] but a cold [soup-]"
BREAD, SOUP = (TEXT.replace(word, "$T$") for word in ("bread", "soup"))
SPANS = [(5, 10, "Positive"), (22, 26, "Negative")]


@pytest.fixture
def read(tmp_path):
    return lambda name, content, **options: Reading(written(tmp_path, name, content), **options)


def atepc(*tags):
    lines = zip(
        TEXT.split(), ["O -100", tags[0], "O -100", "O -100", "O -100", tags[1]], strict=True
    )
    return "".join(f"{word} {tag}\n" for word, tag in lines) + "\n"


def span(start, end, label, text=TEXT, kind="labels", **item):
    value = {"start": start, "end": end, "text": text[start:end], kind: [label]}
    return {"id": f"r{start}", "to_name": "text", "type": kind, "value": value} | item


def task(result, key="annotations", **data):
    return [{"id": 9, "data": data or {"text": TEXT}, key: [{"completed_by": 3, "result": result}]}]


LAYOUTS = {
    "apc.txt": f"{BREAD}\nbread\nPositive\n{SOUP}\nsoup\nNegative",
    "a.xml.seg": f"{SOUP}\r\nsoup\r\nNEG\r\n\r\n{BREAD}\nbread\nPOS",
    "atepc.txt": atepc("B-ASP Positive", "B-ASP Negative"),
    "a.atepc": atepc("B-ASP Positive", "B-ASP -999") + atepc("B-ASP -100", "B-ASP Negative"),
    "aste.txt": f"{TEXT}####[([1], [0], 'POS'), ([5], [4], 'NEG')]",
    "tasd.txt": f"{TEXT}####[('bread', 'food', 'positive'), ('soup', 'food', 'negative')]",
    "asqp.txt": f"{TEXT}####[['bread', 'food', 'positive', 'Warm'], ['soup', 'x', 'neg', 'NULL']]",
    "e2e.txt": f"{TEXT}####Warm=O bread=T-POS but=O a=O cold=O soup=T-NEG",
    "doccano.jsonl": [{"text": TEXT, "label": SPANS}],
    "old-doccano.jsonl": [{"text": TEXT, "labels": [*SPANS, (0, 4, "Opinion")]}],
    "relations.jsonl": [
        {
            "text": TEXT,
            "entities": [{"start_offset": x, "end_offset": y, "label": z} for x, y, z in SPANS],
            "relations": [],
        }
    ],
    "prodigy.jsonl": [
        {
            "text": TEXT,
            "spans": [{"start": x, "end": float(y), "label": z.upper()} for x, y, z in SPANS],
            "answer": "accept",
        }
    ],
    "acos.jsonl": [
        {"text": TEXT, "labels": [{"aspect": TEXT[x:y], "polarity": z} for x, y, z in SPANS]}
    ],
    "lists.jsonl": [
        {"text": TEXT, "aspects": {"term": ["bread", "soup"], "polarity": ["pos", "neg"]}}
    ],
    "terms.csv": f"RAW_TEXT,ASPECTTERMS\n{TEXT},\"[{{'term': 'bread', 'polarity': 'positive'}}, "
    "{'term': 'soup', 'polarity': 'negative'}]\"",
    "own-table.csv": "annotation_id,annotator,text,aspect,label\n"
    f"1,al,{TEXT},bread,pos\n2,al,{TEXT},soup,neg\n",
    "flat.json": [
        {"annotation_id": 1, "annotator": 1, "text": TEXT}
        | {"aspects": [span(*x)["value"] for x in SPANS]}
    ],
    "completions.json": task([span(*x) for x in SPANS], "completions"),
    "per-region.json": task(
        [y for x in SPANS for y in (span(*x[:2], "Aspect"), span(*x, kind="choices"))]
    ),
    "taxonomy.json": task([span(x, y, [z], kind="taxonomy") for x, y, z in SPANS]),
    "opinions.json": task([*(span(*x) for x in SPANS), span(0, 4, "Opinion")]),
    "title.json": task(
        [span(0, 5, "Negative", "Lunch", to_name="title"), *(span(*x) for x in SPANS)],
        title="Lunch",
        text=TEXT,
    ),
    "odd-key.json": task([span(*x) for x in SPANS], text="A summary", verbatim=TEXT),
    "columns.json": task([span(*x) for x in SPANS], text=TEXT, target="cold", sentiment="neutral"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_label(read, name):
    reading = read(name, LAYOUTS[name])
    assert (reading.marked, reading.skipped) == ([BOTH], [])


def test_setfits_ordinal_picks_the_occurrence(read):
    rows = "text,span,label,ordinal\nbus or bus,bus,positive,1\nbus or bus,bus,negative,0\n"
    assert read("a.csv", rows).marked == ["[bus-] or [bus+]"]


def test_each_placeholder_is_the_aspect(read):
    rows = "text,aspect,label\n$T$ is $T$ !,New York,positive\n"
    assert read("a.csv", rows).marked == ["[New York+] is [New York+] !"]


def test_an_aspect_is_found_in_tokenised_text_as_whole_words(read):
    assert read("a.txt", "the chef 's pie####[(\"chef's pie\", 'x', 'POS')]").marked == [
        "the [chef 's pie+]"
    ]
    assert read("b.csv", "text,term,label\n чайник чай,чай,POS").marked == [" чайник [чай+]"]


def test_categories_and_implicit_aspects_are_counted_and_kept_for_the_history(read):
    line = (
        "Fine tea , long wait####[('tea', 'drinks', 'positive'), ('NULL', 'service', 'negative')]"
    )
    ours = record("Fine [tea+] , long wait")
    ours["aspects"][0]["category"] = "drinks"
    ours["aspects"].append({"start": None, "end": None, "category": "service", "sentiment": "NEG"})
    xml = """<sentences><sentence><text>Fine tea , long wait</text>
      <Opinion target="tea" category="drinks" polarity="positive" from="5" to="8"/>
      <Opinion target="NULL" category="service" polarity="negative" from="0" to="0"/>
    </sentence></sentences>"""
    table = 'text,term,category,label\n"{0}",NULL,service,neg\n"{0}",tea,drinks,pos'
    files = {"a.txt": line, "a.jsonl": [ours], "a.xml": xml, "a.csv": table.format(ours["text"])}
    for name, content in files.items():
        reading = read(name, content)
        assert reading.marked == ["Fine [tea+] , long wait"]
        assert reading.dropped == {"categories": 2, "implicit_aspects": 1}
        kept = {x["category"]: "is_implicit" in x for x in reading.opinions[0].as_given["marks"]}
        assert kept == {"drinks": False, "service": True}


def test_opinion_words_are_no_categories(read):
    reading = read("a.txt", f"{TEXT}####[('bread', 'Warm', 'POS'), ('soup', 'cold', 'NEG')]")
    assert (reading.marked, reading.dropped) == ([BOTH], {"other_spans": 2})


def test_conll_with_no_aspect_at_all_is_unlabelled_unless_we_wrote_it(read, caplog):
    assert read("a.conll", "Nice O\nview O\n\nBye O\n").marked == ["Nice view ?", "Bye ?"]
    assert "unlabelled" in caplog.text
    assert read("b.conll", "Bye O\n\nview B-POS\n").marked == ["Bye", "[view+]"]
    assert read("c.conll", "# json = {}\nBye\tO\n").marked == ["Bye"]


def test_only_what_prodigy_accepted_is_a_label(read):
    rows = [
        {"text": "Late", "label": "POSITIVE", "answer": "reject", "_input_hash": 1},
        {"text": "Hm", "label": "POSITIVE", "answer": "ignore", "_input_hash": 2},
        *(
            {"text": "Ace", "accept": [x], "answer": "accept", "_input_hash": 3, "_annotator_id": y}
            for x, y in (("POS", "a"), ("POS", "b"), ("NEG", "c"))
        ),
    ]
    reading = read("a.jsonl", rows, task="sentence")
    assert reading.marked == ["Late ?", "Hm ?", "[Ace+]"]
    assert reading.dropped == {"rejected": 1, "skips": 1}
    assert [x.annotator for x in reading.opinions] == ["a", "b", "c"]


def test_doccano_classes_and_unopened_texts(read):
    rows = [{"text": "Ace", "label": ["Positive"]}, {"text": "Hm", "label": []}]
    assert read("a.jsonl", rows, task="sentence").marked == ["[Ace+]", "Hm ?"]
    assert read("b.jsonl", rows[1:]).marked == ["Hm ?"]


def test_spans_counted_in_utf16_are_repaired(read):
    shifted = span(2, 5, "Positive", "🌲 fir")
    shifted["value"] |= {"start": 3, "end": 6}
    assert read("a.json", task([shifted], text="🌲 fir")).marked == ["🌲 [fir+]"]


def test_a_task_whose_text_is_a_path_is_a_bad_row(read):
    reading = read("a.json", task([span(*SPANS[0])], text="/data/upload/1/ab12-notes.txt"))
    with pytest.raises(LabelerError, match="only the path of a file"):
        reading.reader.check()


def test_a_tasks_data_is_carried_and_never_a_label(read):
    data = {"text": "Oslo or Rome", "target": "Rome", "label": "negative"}
    annotated = studio_task(data["text"], ("a", "[Oslo+] or Rome")) | {"data": data}
    reading = read("a.json", [annotated, {"data": data}], task="mate")
    assert reading.marked == ["[Oslo+] or Rome", "Oslo or Rome ?"]
    assert reading.posts[0].extra == {"target": "Rome", "label": "negative"}


def test_in_masc_the_data_may_give_the_aspect_and_a_choice_its_sentiment(read):
    choice = [{"type": "choices", "value": {"choices": ["Negative"]}}]
    reading = read("a.json", task(choice, text=TEXT, aspect="soup"), task="masc")
    assert reading.marked == ["Warm bread but a cold [soup-]"]


@pytest.mark.parametrize(("stars", "label"), [([2], "[Oslo-]"), ([0, 1, 2], "[Oslo+]")])
def test_a_lone_star_is_a_ruling(read, stars, label):
    starred = studio_task("Oslo", ("a", "[Oslo+]"), ("b", "[Oslo+]"), ("c", "[Oslo-]"))
    for index in stars:
        starred["annotations"][index]["ground_truth"] = True
    assert read("a.json", [starred]).marked == [label]


def test_a_correction_is_credited_to_who_made_it(read):
    [edited] = task([span(*SPANS[0])])
    times = {"created_at": "2026-01-01T10:00:00Z", "updated_at": "2026-01-02T10:00:00Z"}
    edited["annotations"][0] |= times | {"updated_by": 1}
    [opinion] = read("a.json", [edited]).opinions
    assert (opinion.annotator, opinion.labelled_at.day) == ("1", 2)


def test_a_flat_export_has_a_row_per_annotation(read):
    def row(number, annotator, label):
        spans = [span(5, 10, label)["value"]]
        about = {"id": number, "annotator": annotator, "annotation_id": 7, "lead_time": 1.5}
        return about | {"text": TEXT, "sentiment": "neutral", "label": spans}

    reading = read("a.json", [row(1, 4, "POS"), row(1, 5, "NEG"), row(2, 4, "POS")])
    assert reading.marked == [f"{TEXT} ?", "Warm [bread+] but a cold soup"]
    assert [(x.rows, x.post.extra) for x in reading.entries] == [
        (2, {"sentiment": "neutral"}),
        (1, {"sentiment": "neutral"}),
    ]


def test_adopting_a_task_gives_the_post_that_importing_it_gives(read):
    data = {
        "review_id": 7.0,
        "body": "cut \ud83d",
        "photo": "a.jpg",
        "shop": "Oslo",
        "split": "val",
    }
    [imported] = read("a.json", [{"id": 1, "data": data}]).posts
    assert task_post(data, Task.JMASA, "body", "photo") == imported
    assert (imported.id, imported.role, imported.extra) == ("7", "dev", {"shop": "Oslo"})


def test_predictions_are_counted_or_read_as_suggestions(read):
    [predicted] = task([span(*SPANS[0])])
    predicted["predictions"] = [{"model_version": "m1", "result": [span(*SPANS[1])]}]
    assert read("a.json", [predicted]).dropped == {"predictions": 1}

    chances = {"POS": 0.1, "NEU": 0.1, "NEG": 0.8}
    ours = record("Warm bread but a cold [soup-]", delta=0.7, model="m1")
    ours["aspects"][0]["probabilities"] = chances
    exported = record(BOTH, model_prediction=ours)
    for name, content in {"a.json": [predicted], "b.jsonl": [ours], "c.jsonl": [exported]}.items():
        [entry] = read(name, content, suggestions=True).entries
        [claim], [opinion] = entry.claims, entry.opinions
        assert (claim.annotator, entry.post.aspects, entry.post.extra) == ("m1", None, None)
        assert [x.span for x in opinion.aspects] == [(22, 26)]
    assert claim.marks[0].probabilities == chances


WHOLE = "Rock &amp; roll &lt;3 https://example.com/?a&copy=1"
PHOTO = {"media": [{"media_url_https": "a.jpg"}, {"media_url_https": "b.jpg"}]}
V2 = {"id": "5", "text": WHOLE, "attachments": {"media_keys": ["k"]}}
MEDIA = [{"media_key": "k", "url": "a.jpg"}]
POSTS = {
    "v1.jsonl": [
        {"id": 5, "id_str": "5", "text": "Rock…"}
        | {"extended_tweet": {"full_text": WHOLE, "extended_entities": PHOTO}}
    ],
    "v1.json": {"statuses": [{"id_str": "5", "full_text": WHOLE, "entities": PHOTO}]},
    "pages.json": [
        {"data": [V2], "includes": {"media": MEDIA}},
        {"meta": {"result_count": 0}},
    ],
    "stream.jsonl": [{"data": V2, "includes": {"media": MEDIA}}],
    "flat.jsonl": [
        {"id": "5", "text": "Rock…", "note_tweet": {"text": WHOLE}, "edit_history_tweet_ids": []}
        | {"attachments": {"media": MEDIA}}
    ],
    "mastodon.json": [
        {
            "id": "5",
            "content": '<p>Rock &amp; roll &lt;3 <a href="x"><span>https://</span>'
            "example.com/?a&amp;copy=1</a></p>",
            "media_attachments": [{"type": "image", "url": "a.jpg"}],
        }
    ],
}


@pytest.mark.parametrize("name", POSTS)
def test_a_networks_post_is_whole_plain_text_with_its_picture(read, name):
    [post] = read(name, POSTS[name]).posts
    plain = "Rock & roll <3 https://example.com/?a&copy=1"
    assert (post.id, post.text, post.image) == ("5", plain, "a.jpg")


def test_retweets_and_boosts_are_whole(read):
    retweet = {"id_str": "1", "text": "RT @al: So…", "retweeted_status": {"full_text": "So good"}}
    boosted = {"content": "<p>a<br>b</p><p>c</p>", "media_attachments": []}
    boost = {"id": "2", "content": "", "media_attachments": [], "reblog": boosted}
    assert read("a.jsonl", [retweet, boost]).marked == ["RT @al: So good ?", "a\nb\n\nc ?"]


def test_a_line_that_ends_like_a_tag_is_a_post(read):
    assert read("a.txt", "Nice T-shirt").marked == ["Nice T-shirt ?"]


def test_json_lines_may_be_named_json_or_txt(read):
    jsonl.write_records([{"text": "a"}, {"text": "b"}], file := io.StringIO())
    assert [read(x, file.getvalue()).marked for x in ("a.json", "a.txt")] == [["a ?", "b ?"]] * 2


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("__label__pos Nice view\n", "fastText"),
        ("Nice [B-ASP]view[E-ASP] $LABEL$ Positive\n", "PyABSA's layout for inference"),
        ("nice view\t1,2 ROOM#VIEW 2 0,1\n", "ACOS"),
        ("Nice view####view is great\n", "#### layout"),
        ("T1\tPositive 5 9\tview\n", "brat"),
        ("[t]A title\nview[+2]##nice view\n", "Hu and Liu"),
        ("1\tNice\tnice\tADJ\t_\t_\t2\tamod\t_\t_\n", "CoNLL-U"),
        ("window.YTD.tweets.part0 = [\n{\n}\n]", "X archive"),
        ("%PDF-1.7\n", "a PDF"),
    ],
)
def test_a_known_layout_that_is_not_read_is_refused_by_name(read, content, layout):
    with pytest.raises(LabelerError, match=layout):
        read("a.txt", content)
