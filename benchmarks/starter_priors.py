"""Fit the regressions that ship in templates/starter/priors.safetensors, with the default models.

    python benchmarks/starter_priors.py [MODEL]

Run it after any change to the starter set, or to what the teachers read or how they fit it.
It takes about five minutes on two cores. With part of a MODEL's name, the others stay as they are.
"""

import argparse
from functools import partial
from typing import get_args

from safetensors.numpy import load_file, save

from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.starter import PRIORS_FILE, Kind, prior_key
from labeler.backends.teachers.word_states import WordStates
from labeler.core.progress import silent
from labeler.core.scheme import ENGLISH, MIXED_LANGUAGES
from labeler.settings import Settings


def uncached(model, keys, compute, *_, **__):
    return dict(compute(keys))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", nargs="?", default="")
    model = parser.parse_args().model

    fits = {}
    for language in (ENGLISH, MIXED_LANGUAGES):
        scheme = {"language": language}
        states = WordStates(Settings(scheme=scheme), uncached)
        fits |= {states.prior_name(x): partial(states.fit_prior, x) for x in get_args(Kind)}
        for task in ("jmasa", "sentence"):
            readings = Readings(Settings(task=task, scheme=scheme), uncached, silent)
            fits[readings.prior_name()] = readings.fit_prior
    old = load_file(PRIORS_FILE)
    new = {
        prior_key(name): fit().packed() if model in name else old[prior_key(name)]
        for name, fit in fits.items()
    }
    PRIORS_FILE.write_bytes(save(new))  # save_file would leave it readable only by its owner


if __name__ == "__main__":
    main()
