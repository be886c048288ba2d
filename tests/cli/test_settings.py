"""A wrong setting is blamed on the file or the variable that gave it."""

import pytest

from labeler import LabelerError
from labeler.settings import load_settings


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("LABELER_LOOP__RETRAIN_EVERY", "often", "in the variable LABELER_LOOP__RETRAIN_EVERY"),
        ("LABELER_TASK", "absa", "in the variable LABELER_TASK"),
        ("LABELER_LOOP", "fast", "The variable LABELER_LOOP must hold JSON"),
        ("LABELER_PICTURES__TRUSTED_HOSTS", "nas", "variable LABELER_PICTURES__TRUSTED_HOSTS"),
        ("LABELER_TEACHERS__LLM", "gemma", "both url and llm.*variable LABELER_TEACHERS__LLM"),
        ("LABELER_LOOP_RETRAIN_EVERY", "5", "Did you mean LABELER_LOOP__RETRAIN_EVERY"),
        ("LABELER_LOOP__RETRAIN_EVRY", "5", "Did you mean LABELER_LOOP__RETRAIN_EVERY"),
        ("LABELER_TAKS", "mate", "Did you mean LABELER_TASK"),
        ("LABELER_PROJECTS", "mine", "Did you mean LABELER_PROJECT"),
    ],
)
def test_a_bad_variable_is_named(tmp_path, monkeypatch, variable, value, message):
    (tmp_path / "labeler.toml").write_text("[loop]\nkeep_models = 2")
    monkeypatch.setenv(variable, value)
    with pytest.raises(LabelerError, match=message) as raised:
        load_settings(tmp_path)
    assert "labeler.toml" not in str(raised.value)


def test_a_bad_line_of_the_file_is_not_blamed_on_a_variable(tmp_path, monkeypatch):
    (tmp_path / "labeler.toml").write_text("[loop]\nkeep_models = 0")
    monkeypatch.setenv("LABELER_LOOP__RETRAIN_EVERY", "5")
    with pytest.raises(LabelerError, match=r"loop\.keep_models.* in \S+labeler\.toml"):
        load_settings(tmp_path)


def test_the_variables_of_a_kubernetes_service_called_labeler_are_ignored(tmp_path, monkeypatch):
    given = {"SERVICE_PORT": "9090", "PORT": "tcp://x:9090", "PORT_9090_TCP_PROTO": "tcp"}
    for name, value in given.items():
        monkeypatch.setenv(f"LABELER_{name}", value)
    assert load_settings(tmp_path).server.port == 9090
