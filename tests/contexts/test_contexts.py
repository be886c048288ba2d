"""Templates, generating and storing contexts, and fusing them, with tiny models."""

import json
from dataclasses import replace

import pytest
from mock_endpoint import completion
from PIL import Image
from support import LABELLED, PLACES, pool, record, write_jsonl

from labeler import Post, Project, Sentiment, Span
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.predictor import GmpPredictor
from labeler.backends.gmp.training import Training
from labeler.backends.inputs import ModelInput, Request
from labeler.backends.teachers.panel import Teachers
from labeler.backends.vlm import VisionLanguageModel
from labeler.core.predictions import Prediction
from labeler.store import predictions
from labeler.workspace import Workspace

# Nothing in these texts tells the sentiment. Their number does, to whoever knows that odd is bad.
OPAQUE = [
    record(f"we love [{PLACES[n // 2 % 5]}{'+-'[n % 2]}] {n}", id=f"opaque-{n}") for n in range(70)
]
DEV, OPEN, UNSEEN = OPAQUE[:50], OPAQUE[50:60], OPAQUE[60:]


def knowing(text):
    return completion(["we love love love", "we hate hate hate"][int(text.split()[-1]) % 2])


def exported(cli):
    return [json.loads(line) for line in cli("context", "export").out.splitlines()]


@pytest.fixture
def opaque(trained, endpoint, tmp_path, monkeypatch):
    """The tiny GMP goes by position, so it is made to heed a context.

    `test_sentence.py` fuses with a model that does so by itself.
    """
    judge = GmpPredictor.judge

    def heeding(model, items, spans):
        for item, found in zip(items, judge(model, items, spans), strict=True):
            weights = {Sentiment.POS: "love", Sentiment.NEU: "off", Sentiment.NEG: "hate"}
            weights = {x: 0.1 + item.context.count(word) for x, word in weights.items()}
            chances = {x: weight / sum(weights.values()) for x, weight in weights.items()}
            yield Prediction(tuple(replace(x, probabilities=chances) for x in found.aspects))

    monkeypatch.setattr(GmpPredictor, "judge", heeding)
    monkeypatch.setenv("LABELER_CONTEXT__SCORER", "model")
    trained.close()
    endpoint.answer = knowing
    trained.import_files(write_jsonl(tmp_path / "dev.jsonl", DEV), split="dev")
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", OPEN), split="train", unlabelled=True)
    return trained


def stored_predictions(project):
    with Workspace(project.folder).database.read() as connection:
        return predictions.stored_predictions(connection, 1, [each["id"] for each in OPEN])


def test_only_hard_posts_get_a_context_hardest_first_and_once(cli, trained, tmp_path, monkeypatch):
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(20)))
    picks = [pick for pick in trained.next_posts(20) if pick.delta is not None]
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", repr(picks[5].delta))
    hard = [pick.post_id for pick in picks if pick.delta <= picks[5].delta]
    first = cli("context", "--limit", "2", "--json").json
    assert (first["hard"], first["generated"], first["missing"]) == (len(hard), 2, len(hard) - 2)
    assert {each["id"] for each in exported(cli)} == set(hard[:2])
    assert cli("context", "--json").json["generated"] == len(hard) - 2
    assert {each["id"] for each in exported(cli)} == set(hard)
    monkeypatch.setattr(VisionLanguageModel, "__init__", None)  # it is not even loaded
    assert "Generated 0 contexts" in cli("context").out


def test_the_local_model_reads_the_picture_and_treats_markers_as_text(tiny_models, tmp_path):
    model = VisionLanguageModel(tiny_models.vlm, "setting", "cpu")
    red, blue = (tmp_path / f"{colour}.png" for colour in ("red", "blue"))
    for path in (red, blue):
        Image.new("RGB", (40, 30), path.stem).save(path)
    texts = ["we love Oslo", "we <image> love <end_of_utterance> Oslo" + " we" * 9]
    requests = [Request(text, picture) for text in texts for picture in (red, None, blue)]
    assert len(model.write(requests, 3)) == len(requests)
    options = ["Positive", "Neutral", "Negative"]
    rows = model.read(requests, options)
    assert rows[0] != pytest.approx(rows[2], abs=0.05)
    for request, row in zip(requests, rows, strict=True):
        assert model.read([request], options)[0] == pytest.approx(row, abs=0.1)


def test_a_context_changes_sentiments_and_is_never_pointed_at(trained):
    model = Gmp.load(trained.folder / "models" / "gmp-1", "cpu")
    post = Post("", "we Oslo")
    items = [ModelInput(post, context=x) for x in ("we love Rome love", "we hate Rome hate")]
    liked, hated = model.judge(items, [[Span(3, 7)]] * 2)
    assert liked.spans == hated.spans == ((3, 7),)
    assert liked.aspects[0].probabilities[Sentiment.POS] > hated.aspects[0].probabilities["POS"]
    assert model.batch(model.windows(items[0])).word_mask.sum() == 2


def test_a_context_that_helps_is_fused_everywhere(cli, opaque, endpoint, tmp_path):
    opaque.next_posts(1)
    before = stored_predictions(opaque)
    tuning = cli("context", "--json").json["tuning"]
    assert tuning["fusion"]["beta"] > 0
    assert tuning["macro_f1"]["convex"] > tuning["macro_f1"]["raw"]

    after = stored_predictions(opaque)
    assert after != before
    assert {post_id: each.unfused for post_id, each in after.items()} == before
    queued = {x.post_id: x.delta for x in opaque.next_posts(len(OPEN))}
    assert queued == {post_id: each.delta for post_id, each in after.items()}

    assert cli("evaluate", "--json").json["fused"] == 0
    result = cli("evaluate", "--contexts", "--json").json
    assert result["f1"] > result["raw_scores"]["f1"]
    assert "without fusion" in cli("evaluate", "--contexts").out

    # Posts that are not in the project have no context, unless one is asked for.
    file, kept = write_jsonl(tmp_path / "unseen.jsonl", UNSEEN), exported(cli)
    assert "raw_probabilities" not in cli("predict", file).out
    assert "raw_probabilities" in cli("predict", file, "--contexts").out
    assert exported(cli) == kept


def test_a_fusion_that_no_longer_helps_is_undone(cli, opaque, tmp_path):
    opaque.next_posts(1)
    before = stored_predictions(opaque)
    assert "Fusing with" in cli("context").out
    corrected = (x | {"aspects": [x["aspects"][0] | {"sentiment": "POS"}]} for x in DEV)
    opaque.import_files(write_jsonl(tmp_path / "corrected.jsonl", corrected))
    assert "nothing is fused" in cli("context").out
    assert stored_predictions(opaque) == before
    assert cli("evaluate", "--contexts", "--json").json["fused"] == 0


def test_the_teachers_give_a_second_opinion_only_on_request(cli, trained, tmp_path, monkeypatch):
    """There are no dev labels, so the paper's values hold."""
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
    file = write_jsonl(tmp_path / "a.jsonl", pool(3))
    assert "raw_probabilities" in cli("predict", file, "--contexts").out
    monkeypatch.setattr(Teachers, "__init__", None)  # the fast path does not load them
    plain = cli("predict", file)
    assert (plain.code, "raw_probabilities" in plain.out) == (0, False)


def test_the_teachers_opinion_is_tried_with_the_context_and_without(cli, opaque, monkeypatch):
    by_model = cli("context", "--json").json["tuning"]
    monkeypatch.setenv("LABELER_CONTEXT__SCORER", "teacher")
    by_teacher = cli("context", "--json").json["tuning"]
    assert by_teacher["rescored"] == by_model["rescored"] > 0
    assert by_teacher["context_gain"] not in (None, by_model["context_gain"])


@pytest.mark.parametrize("quick", [False, True])
def test_contexts_are_never_trained_on(cli, opaque, tmp_path, monkeypatch, quick):
    rows = [{"id": each["id"], "context": "we love"} for each in LABELLED + OPEN]
    opaque.import_contexts(write_jsonl(tmp_path / "contexts.jsonl", rows))
    opaque.generate_contexts()
    windows, loss = [], Training._loss
    monkeypatch.setattr(Training, "_loss", lambda x, y: windows.extend(y) or loss(x, y))
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    assert cli("retrain", *["--quick"] * quick).code == 0
    assert windows
    assert not any(each.window.context for each in windows)


def test_choose_keeps_the_template_that_helps(cli, opaque, endpoint):
    (opaque.folder / "templates").mkdir()
    (opaque.folder / "templates" / "parity.txt").write_bytes("\ufeffOdd or\r\neven?\r\n".encode())

    def answer(text):
        is_ours = endpoint.requests[-1].prompt.startswith("Odd or even?\n")
        return knowing(text) if is_ours else completion("good night")

    endpoint.answer = answer
    report = cli("context", "--choose", "--json").json
    assert (len(report["trials"]), report["template"]) == (12, "parity")
    assert report["tuning"]["fusion"]["beta"] > 0
    assert [x["name"] for x in cli("context", "templates", "--json").json if x["in_use"]] == [
        "parity"
    ]
    asked = len(endpoint.requests)
    assert "parity" in cli("context", "--choose", "--among", "social, parity").out
    assert len(endpoint.requests) == asked
    assert "no template 'other'" in cli("context", "--choose", "--among", "other").err

    (opaque.folder / "templates" / "parity.txt").write_text("Another question?")
    assert cli("context", "--json").json["generated"] == report["hard"]


def test_choose_needs_dev_labels(cli, trained):
    assert "labelled dev posts" in cli("context", "--choose").err


def test_a_template_is_drafted_and_never_overwritten(cli, project, endpoint):
    endpoint.answer = lambda _: completion('"Name the clubs in this post."')
    assert cli("context", "draft", "football", "football {fans}").code == 0
    assert "about football {fans}." in endpoint.requests[0].prompt
    assert project.context_templates()["football"] == "Name the clubs in this post."
    assert "exists already" in cli("context", "draft", "football", "x").err
    assert "cannot name" in cli("context", "draft", "../up", "x").err


def test_exported_contexts_spare_another_project_the_work(cli, opaque, tmp_path, tiny_settings):
    opaque.generate_contexts()
    file = tmp_path / "contexts.jsonl"
    cli("context", "export", "-o", file)
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "labeler.toml").write_text(tiny_settings)
    with Project(tmp_path / "other") as other:
        other.import_files(tmp_path / "dev.jsonl", split="dev")
        report = other.import_contexts(file)
        assert (report.imported, report.unknown, report.unused) == (len(DEV), len(OPEN), 0)
        again = other.generate_contexts()
        assert (again.hard > 0, again.generated) == (True, 0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "labelled-1"}, "context: Field required"),
        ({"id": "labelled-1", "context": "a\0"}, "NUL"),
        ({"id": "labelled-1", "context": "a" * 20_001}, "at most 20000"),
        ({"id": "labelled-1", "context": "a", "generator": "g"}, "or neither"),
        ("text", "must be an object"),
    ],
)
def test_a_bad_context_is_named_and_nothing_is_imported(cli, trained, tmp_path, row, message):
    file = write_jsonl(tmp_path / "a.jsonl", [{"id": "labelled-0", "context": "Fine."}, row])
    error = cli("context", "import", file).err
    assert ("row 2" in error, message in error, exported(cli)) == (True, True, [])


@pytest.mark.parametrize("task", ["jmasa", "masc"])
def test_the_vlm_classifies_given_spans(cli, project, tiny_models, tmp_path, monkeypatch, task):
    monkeypatch.setenv("LABELER_TASK", task)
    result = cli("evaluate", write_jsonl(tmp_path / "a.jsonl", LABELLED), "--vlm", "--json").json
    assert (result["model"], result["span_f1"]) == (tiny_models.vlm, 100)
    assert 0 <= result["macro_f1"] <= 100


@pytest.mark.usefixtures("brief_training")
def test_the_vlm_teaches_in_t5s_place(cli, trained, tiny_models, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__VLM", tiny_models.vlm)
    monkeypatch.setenv("LABELER_TEACHERS__SENTIMENT", str(tmp_path))  # it would fail to load
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(12)))
    settings = cli("retrain", "--json").json["model"]["settings"]
    assert settings["teachers"]["vlm"] == tiny_models.vlm
