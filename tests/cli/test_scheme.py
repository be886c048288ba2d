import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_jsonl

from labeler import LabelerError, Project, Sentiment
from labeler.models.language import language_of
from labeler.settings import Settings
from labeler.settings_file import settings_file_text, with_scheme

SPANISH = [
    "La comida estaba fría, pero los camareros fueron muy amables.",
    "No volveremos nunca, la cuenta fue altísima para lo que nos dieron.",
    "El postre de chocolate es lo mejor que he probado este año.",
]
ENGLISH = [
    "The soup was cold, but the waiters were very kind to us.",
    "We will never come back, since the bill was far too high.",
    "RT @elena: that chocolate cake is the best thing I have eaten this year #yum",
]


def review(number, *aspects):
    marks = [
        {"start": 0, "end": 4, "sentiment": label, "category": category}
        for label, category in aspects
    ]
    return {"id": str(number), "text": f"Wine number {number} of the evening", "aspects": marks}


def labels_of(project):
    with Project(project.folder) as fresh:
        return [
            post.aspects and [(x.sentiment, x.category) for x in post.aspects]
            for post in fresh.posts()
        ]


@pytest.fixture
def reviews(cli, project, tmp_path):
    assert not cli("scheme", "set", "--categories", "food,drink,price").code
    rows = [
        review(1, ("POS", "drink")),
        review(2, ("NEU", "drink"), ("NEG", "price")),
        review(3, ("NEU", "food")),
    ]
    file = write_jsonl(tmp_path / "reviews.jsonl", rows)
    assert not cli("import", file, "--split", "train").code
    return file


def test_init_keeps_the_scheme_in_the_settings_file(tmp_path):
    guideline = tmp_path / "guide.txt"
    guideline.write_bytes('Mark "things".\r\nNot C:\\caf\xe9 \u2013 or """.\r\n'.encode("utf-16"))
    with Project(tmp_path / "new") as project:
        project.init(
            labels=["good", "bad", "so so"],
            categories={"food": "Dishes, and their taste", "prix €": ""},
            descriptions={"So so": "Neither"},
            guideline=guideline,
            language="pt-BR",
        )
    stored = tomllib.loads((project.folder / "labeler.toml").read_text("utf-8"))["scheme"]
    assert stored == {
        "labels": {"good": "", "bad": "", "so so": "Neither"},
        "categories": {"food": "Dishes, and their taste", "prix €": ""},
        "guideline": 'Mark "things".\nNot C:\\caf\xe9 \u2013 or """.',
        "language": "pt",
    }


@given(st.text(st.sampled_from(["a", "\n", '"', "\\", "#", "[", "'", " ", "\t", "é"])))
def test_any_guideline_stays_text_in_the_settings_file(text):
    once = with_scheme(settings_file_text(), {"labels": {"a": "", "b": ""}, "guideline": text})
    again = tomllib.loads(with_scheme(once, {"language": "es"}))
    assert again["scheme"] == {"labels": {"a": "", "b": ""}, "guideline": text, "language": "es"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "good,bad,Good"}, "'Good' is repeated"),
        ({"labels": "good,bad", "categories": "bad"}, "'bad' is repeated"),
        ({"labels": "good,bad+"}, "holds '\\+'"),
        ({"categories": "food:hot"}, "holds ':'"),
        ({"labels": "a=1,b"}, "holds '='"),
        ({"labels": ["a,b", "c"]}, "holds ','"),
        ({"labels": "good,NONE"}, "reserved"),
        ({"categories": "ASPECT"}, "reserved"),
        ({"labels": "good,,bad"}, "is empty"),
        ({"labels": "good"}, "from 2 to 12 labels"),
        ({"labels": [*"abcdefghijklm"]}, "from 2 to 12 labels"),
        ({"categories": [f"c{n}" for n in range(51)]}, "at most 50"),
        ({"descriptions": {"great": "Very good"}}, "has no 'great'"),
        ({"language": "Spanish"}, "a code such as es"),
    ],
)
def test_a_bad_scheme_is_refused_and_leaves_no_project(tmp_path, options, cause):
    with pytest.raises(LabelerError, match=cause):
        Project(tmp_path / "new").init(**options)
    assert not (tmp_path / "new").exists()


def test_renaming_reaches_stored_labels_and_old_files(cli, project, reviews):
    assert not cli("scheme", "rename", "POS", "good").code
    assert not cli("scheme", "rename", "good", "great").code
    assert not cli("scheme", "rename", "drink", "drinks").code
    expected = [[("great", "drinks")], [("NEU", "drinks"), ("NEG", "price")], [("NEU", "food")]]
    assert labels_of(project) == expected
    assert not cli("import", reviews).code
    assert labels_of(project) == expected
    assert not cli("scheme", "rename", "great", "POS").code
    assert labels_of(project)[0][0][0] is Sentiment.POS


def test_a_merge_sets_aside_only_what_it_makes_ambiguous_and_can_be_taken_back(
    cli, project, reviews
):
    before, settings = labels_of(project), (project.folder / "labeler.toml").read_text()
    assert not cli("scheme", "merge", "drink", "food").code
    assert labels_of(project)[0] == [("POS", "food")]
    assert "`labeler problems`" in cli("scheme", "merge", "price", "food").err
    assert labels_of(project) == [[("POS", "food")], None, [("NEU", "food")]]
    assert "two labels for food" in cli("problems").out
    (project.folder / "labeler.toml").write_text(settings)
    assert labels_of(project) == before


def test_a_name_in_use_cannot_be_removed_by_command_or_by_hand(cli, project, reviews):
    path = project.folder / "labeler.toml"
    before = path.read_text()
    assert "'price' is in use, as in post 2" in cli("scheme", "remove", "price").err
    assert "is in use" in cli("scheme", "set", "--labels", "good,bad").err
    assert path.read_text() == before
    path.write_text(before.replace('price = ""', ""))
    assert "'price' is in use" in cli("status").err
    path.write_text(before)
    assert not cli("scheme", "add", "mixed", "Both at once").code
    assert not cli("scheme", "remove", "mixed").code


def test_setting_labels_that_spell_the_old_ones_renames_them(cli, project, reviews):
    assert not cli("scheme", "set", "--labels", "negative,neutral,positive,mixed").code
    assert labels_of(project)[0] == [("positive", "drink")]


def test_a_model_serves_on_after_a_rename_but_not_without_a_new_label(trained):
    trained.rename_in_scheme("POS", "good")
    assert trained.serving == "gmp-1"
    trained.add_to_scheme("mixed")
    assert trained.serving == "teachers"


def test_a_command_that_began_under_another_scheme_stores_nothing(project, reviews):
    with Project(project.folder) as earlier:
        earlier.status()
        with Project(project.folder) as later:
            later.rename_in_scheme("POS", "good")
        with pytest.raises(LabelerError, match="scheme has changed"):
            earlier.import_files(reviews)


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (SPANISH, "es"),
        (ENGLISH, "en"),
        (SPANISH + ENGLISH, "mul"),
        (["料理はとても美味しかったです。", "店員さんの対応が悪かった。"], "ja"),
        (["ok", "5/5", "😍", "https://example.org/una-pagina-muy-buena"], "en"),
    ],
)
def test_the_language_of_posts(texts, language):
    assert language_of(texts) == language


def test_only_the_first_import_records_the_language(cli, project, tmp_path):
    spanish = write_jsonl(tmp_path / "es.jsonl", [{"text": each} for each in SPANISH])
    english = write_jsonl(tmp_path / "en.jsonl", [{"text": each} for each in ENGLISH])
    assert "language is es" in cli("import", spanish).err
    assert "language" not in cli("import", english).err
    assert cli("scheme", "--json").json["language"] == "es"


def test_an_english_project_says_when_many_new_posts_are_not_english(cli, tmp_path):
    def imported(texts):
        return cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": x} for x in texts])).err

    imported(ENGLISH[:1])
    assert "--language" not in imported(ENGLISH)
    assert "`labeler scheme set --language mul`" in imported(SPANISH)
    assert "--language" not in imported(SPANISH)
    assert cli("scheme", "--json").json["language"] == "en"


def test_a_project_with_posts_and_no_language_stays_english(cli, project, tmp_path, tiny_settings):
    cli("import", write_jsonl(tmp_path / "en.jsonl", [{"text": ENGLISH[0]}]))
    (project.folder / "labeler.toml").write_text(tiny_settings)
    cli("import", write_jsonl(tmp_path / "es.jsonl", [{"text": each} for each in SPANISH]))
    assert cli("scheme", "--json").json["language"] == "en"


@pytest.mark.parametrize(("language", "is_english"), [("", True), ("en-GB", True), ("th", False)])
def test_the_language_chooses_the_default_models_but_not_the_users(language, is_english):
    settings = Settings(scheme={"language": language}, teachers={"tagger": "mine"})
    assert ("bart" in settings.model.backbone, settings.teachers.tagger) == (is_english, "mine")
