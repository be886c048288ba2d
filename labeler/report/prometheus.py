"""A project's state as Prometheus metrics."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from labeler.report.status import read_status
from labeler.workspace import Workspace


def project_metrics(workspace: Workspace) -> bytes:
    status, registry = read_status(workspace), CollectorRegistry()
    by_role = Gauge("labeler_posts", "Posts", ["role"], registry=registry)
    for role, count in status.roles.items():
        by_role.labels(role).set(count)
    by_name = Gauge("labeler_labelled_posts", "Labelled posts", ["combination"], registry=registry)
    for name, count in status.combinations.items():
        by_name.labels(name).set(count)
    scores = status.model and status.model.dev_scores
    for name, meaning, value in (
        ("disputed_posts", "Posts whose annotators disagree", status.unsettled),
        ("new_labels", "Train labels since the last retrain", status.new_labels),
        ("unscored_posts", "Posts that the serving GMP has yet to read", status.unscored),
        ("model_version", "The serving GMP", status.model and status.model.version),
        ("model_dev_score", "Its F1 or accuracy on dev, in percent", scores and scores.headline),
        ("retraining", "1 during a retrain", status.training),
        ("problems", "Problems that `labeler status` names", len(status.problems)),
    ):
        if isinstance(value, int | float):
            Gauge(f"labeler_{name}", meaning, registry=registry).set(value)
    return generate_latest(registry)
