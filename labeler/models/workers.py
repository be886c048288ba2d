"""Where a model's batches run: in this process, or on a Ray cluster, which does the scheduling."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from labeler.core.errors import LabelerError

logger = logging.getLogger(__name__)

_TRIES_AFTER_A_CRASH = 3
_connecting = threading.Lock()

Method = Callable[..., Iterable[Any]]
"""One of a model's methods that takes a batch, such as `Gmp.predict`."""


class Model(NamedTuple):
    """What it takes to load a model on any machine that shares our storage."""

    loader: Callable[..., Any]
    arguments: tuple[Any, ...]

    def load(self) -> Any:
        return self.loader(*self.arguments)


class Workers:
    """In this process. Each model is loaded once, when its first batch comes."""

    def __init__(self) -> None:
        self._load = lru_cache(None)(Model.load)

    @property
    def width(self) -> int:
        """How many batches to hand over at a time."""
        return 1

    def run(self, model: Model, method: Method, batches: Sequence[Any], *more: Any) -> list[Any]:
        """The method's results for the items of all the batches, in order."""
        return [x for batch in batches for x in method(self._load(model), batch, *more)]


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    @property
    def width(self) -> int:
        resources = self._ray().cluster_resources()
        return 2 * max(1, int(resources.get("GPU") or resources.get("CPU", 1)))

    def run(self, model: Model, method: Method, batches: Sequence[Any], *more: Any) -> list[Any]:
        ray = self._ray()
        # With max_calls at 0 a worker stays alive, and keeps its models, on a GPU too.
        job = ray.remote(max_retries=_TRIES_AFTER_A_CRASH, max_calls=0)(_run_on_worker)
        job = job.options(num_cpus=1, num_gpus=int("GPU" in ray.cluster_resources()))
        try:
            results = ray.get([job.remote(model, method, batch, more) for batch in batches])
        except ray.exceptions.RayError as error:
            reason = str(getattr(error, "cause", error)).strip().partition("\n")[0].rstrip(".")
            raise LabelerError(f"On the cluster at {self._address}: {reason}.") from None
        return [each for result in results for each in result]

    def _ray(self) -> Any:
        try:
            import ray
        except ImportError:
            raise LabelerError(
                "--cluster needs Ray. Install labeler with its `ray` extra."
            ) from None
        with _connecting:
            if not ray.is_initialized():
                # Ray has no setting to keep its news of a dead worker out of our results on stdout.
                vars(ray._private.worker)["print_to_stdstream"] = _note_from_ray
                try:
                    ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise LabelerError(
                        f"Cannot join the Ray cluster at {self._address}: {error}. "
                        "Run `ray start` on this machine, and check the address."
                    ) from None
        return ray


def _note_from_ray(news: dict[str, Any], *_: object, **__: object) -> None:
    logger.warning("Ray: %s", " ".join(news.get("lines", ()))[:200])


def workers_for(address: str) -> Workers:
    return Cluster(address) if address else Workers()


@lru_cache(3)  # a GMP, an image encoder and a vision-language model
def _loaded_on_worker(model: Model) -> Any:
    return model.load()


def _run_on_worker(model: Model, method: Method, batch: Any, more: tuple[Any, ...]) -> list[Any]:
    return list(method(_loaded_on_worker(model), batch, *more))
