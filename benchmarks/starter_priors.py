"""Fit the regressions that ship in templates/starter/priors.safetensors, with the default models.

    python benchmarks/starter_priors.py [MODEL]

Run it after any change to the starter set, or to what the teachers read or how they fit it.
It takes about five minutes on two cores. With part of a MODEL's name, the others stay as they are.
"""

import argparse
from functools import partial
from typing import get_args

from safetensors.numpy import load_file, save_file

from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.starter import PRIORS_FILE, Kind, prior_key
from labeler.backends.teachers.word_states import WordStates
from labeler.core.progress import silent
from labeler.settings import MULTILINGUAL_DEFAULTS, Settings


def uncached(model, keys, compute, *_, **__):
    return dict(compute(keys))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="")
    model = parser.parse_args().model

    states = WordStates(Settings(), uncached)
    fits = {states.prior_name(kind): partial(states.fit_prior, kind) for kind in get_args(Kind)}
    for teachers in ({}, MULTILINGUAL_DEFAULTS["teachers"]):
        for task in ("jmasa", "sentence"):
            readings = Readings(Settings(task=task, teachers=teachers), uncached, silent)
            fits[readings.prior_name()] = readings.fit_prior
    old = load_file(PRIORS_FILE)
    new = {
        prior_key(name): fit().packed() if model in name else old[prior_key(name)]
        for name, fit in fits.items()
    }
    save_file(new, PRIORS_FILE)


if __name__ == "__main__":
    main()
