"""Fit the regressions that ship in templates/starter/, with the default models.

Run it after any change to the starter set, or to what the teachers read or how they fit it.
It takes about five minutes on two cores.
"""

from typing import get_args

from safetensors.numpy import save_file

from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.starter import PRIORS_FILE, Kind, prior_key
from labeler.backends.teachers.word_states import WordStates
from labeler.core.progress import silent
from labeler.core.tasks import Task
from labeler.settings import Settings


def uncached(model, keys, compute, *_, **__):
    return dict(compute(keys))


def main():
    states = WordStates(Settings(), uncached)
    priors = {states.prior_name(kind): states.fit_prior(kind) for kind in get_args(Kind)}
    for task in (Task.JMASA, Task.SENTENCE):
        readings = Readings(Settings(task=task), uncached, silent)
        priors[readings.prior_name()] = readings.fit_prior()
    save_file({prior_key(name): each.packed() for name, each in priors.items()}, PRIORS_FILE)


if __name__ == "__main__":
    main()
