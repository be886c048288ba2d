"""How fast the backend answers Label Studio while twenty annotators work and GMP retrains.

PYTHONPATH=tests:tests/integration python benchmarks/annotators.py DATA/twitter17/train.json

It has the default models, real Label Studio, and the rig of the fault tests.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from annotator import LOGIN, invited
from command import Command
from rig import Rig
from support import wait_for

from labeler import Project

ANNOTATORS, SECONDS_PER_LABEL = 20, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seconds", type=int, default=120)
    options = parser.parse_args()
    os.environ["LABEL_STUDIO_API_KEY"] = LOGIN.token

    def start(folder, *arguments, **environment):
        return Command(folder, arguments, environment)

    with tempfile.TemporaryDirectory() as temporary, Project(Path(temporary) / "p") as project:
        folder = Path(temporary)
        project.import_files(options.file, unlabelled=True)
        with Rig(project, folder, folder / "studio", start) as rig:
            rig.open()
            rig.allowed = 10**6
            for person in [rig.enter_context(invited(rig.lead)) for _ in range(ANNOTATORS)]:
                rig.annotate(person, SECONDS_PER_LABEL)
            wait_for(lambda: project.status().training, 600)
            rig.to_backend.seconds.clear()
            before = len(rig.submitted)
            time.sleep(options.seconds)
            print(f"Still retraining: {project.status().training}")
            print(f"{len(rig.submitted) - before} labels submitted, {len(rig.refused)} refused")
            for path, times in [*rig.to_backend.seconds.items()]:
                ordered = [1000 * each for each in sorted(times)]
                median, p99 = (ordered[int(share * len(ordered))] for share in (0.5, 0.99))
                print(
                    f"{path}: {len(times)} calls, median {median:.0f} ms, p99 {p99:.0f} ms, "
                    f"slowest {ordered[-1]:.0f} ms"
                )


if __name__ == "__main__":
    main()
