"""Every benchmark that needs only the data, one after another. It takes days on two cores.

    python benchmarks/run.py DATA [PART...] [--msed FOLDER]

A part that has finished is not run again, and one that was stopped goes on from its saved results.
What each part printed is gathered in results/tables.md.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from corpora import RESULTS

LANGUAGES = " ".join(f"semeval16/{code}" for code in ("es", "fr", "nl", "ru"))
PARTS = {
    "first-suggestions": "first_suggestions.py DATA",
    "own-scheme": "own_scheme.py DATA",
    "own-scheme-gmp": "own_scheme.py DATA --corpora rest16-tuples --retrain",
    "emotion": "emotion.py DATA",
    "few-shot": "few_shot.py DATA jmasa masc mate",
    "ablations": "few_shot.py DATA no-teachers no-prompt no-caption whole small --splits 42",
    "fusion": "few_shot.py DATA masc-fusion --splits 42",
    "tagger": "peer_tagger.py DATA",
    "tagger-languages": f"peer_tagger.py DATA --corpora {LANGUAGES} --rates 1e-4 "
    "--model FacebookAI/xlm-roberta-base --frozen-layers 4 --epochs 10",
    "effort": "effort.py DATA --corpora semeval14/rest semeval14/laptop rest16-tuples",
    "effort-tweets": "effort.py DATA --corpora twitter15 twitter17 --dev 800 --test 700",
    "shares": "shares.py DATA",
    "stopping": "stopping.py DATA",
    "review": "review.py DATA",
    "scale": "scale.py",
    "insights-scale": "insights_scale.py",
    "paper": "few_shot.py DATA paper paper-no-prompt --splits 42",
    "retrain-time": "few_shot.py DATA retrain-time read-ahead-time paper-time"
    " --corpora twitter15 --splits 42",
    "pictures": "sentence.py MSED masc-pictures masc-text masc-shuffled --posts 1000",
    "sentence": "sentence.py MSED pictures text --seeds 0 1 2",
}


def run(name, folders):
    script, *words = shlex.split(PARTS[name])
    command = [
        sys.executable,
        Path(__file__).with_name(script),
        *(folders.get(x, x) for x in words),
    ]
    printed = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            printed.append(line)
    if process.returncode:
        sys.exit(f"{name} failed. Run the same command to go on from there.")
    (RESULTS / f"{name}.txt").write_text("".join(printed), "utf-8")


def write_tables():
    finished = (name for name in PARTS if (RESULTS / f"{name}.txt").exists())
    sections = (
        f"## {name}\n\n`{PARTS[name]}`\n\n```\n{(RESULTS / f'{name}.txt').read_text('utf-8')}```\n"
        for name in finished
    )
    (RESULTS / "tables.md").write_text("\n".join(sections), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument(
        "--msed", type=Path, help="without it, the parts with pictures are left out"
    )
    given = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    for name in given.parts or PARTS:
        if "MSED" in PARTS[name] and not given.msed:
            print(f"{name} is left out, since it needs --msed.")
        elif not (RESULTS / f"{name}.txt").exists():
            run(name, {"DATA": given.data, "MSED": given.msed})
        write_tables()
    print(f"The tables are in {RESULTS / 'tables.md'}.")


if __name__ == "__main__":
    main()
