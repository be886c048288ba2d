"""The F1 of a chat model by itself, asked as the LLM teacher asks it.

python benchmarks/llm_teacher.py TRAIN_FILE TEST_FILE URL MODEL [--labels 25] [--posts 100]
"""

import argparse
import os
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from labeler import Project
from labeler.core.metrics import score
from labeler.models.llm import ask_llm
from labeler.store import suggestions
from labeler.workspace import Workspace


def drawn(folder, file, size):
    with Project(folder) as project:
        project.import_files(file)
        return random.Random(0).sample(project.posts(), size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "url", "model"):
        parser.add_argument(name)
    parser.add_argument("--labels", type=int, default=25)
    parser.add_argument("--posts", type=int, default=100)
    given = parser.parse_args()
    settings = {"URL": given.url, "LLM": given.model, "CONCURRENCY": "1", "TIMEOUT_SECONDS": "600"}
    os.environ |= {f"LABELER_TEACHERS__{name}": value for name, value in settings.items()}
    with TemporaryDirectory() as scratch:
        examples = drawn(Path(scratch, "train"), given.train, given.labels)
        test = drawn(Path(scratch, "test"), given.test, given.posts)
        with Project(Path(scratch, "empty")) as project:
            project.init()
        workspace = Workspace(project.folder)
        ask_llm(workspace, test, examples=examples)
        with workspace.database.read() as connection:
            advice = suggestions.advice_for(connection, (post.text for post in test))
            print(suggestions.llm_usage(connection))
        workspace.database.close()
    answers = (next(iter(advice.get(post.text, {}).values()), ()) for post in test)
    print(repr(score(zip((post.aspects for post in test), answers, strict=True))))


if __name__ == "__main__":
    main()
