"""The shape that each job got, in words, and why not its first."""

from collections.abc import Iterator

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Machine, Plan
from fragpack.model.fields import Record
from fragpack.model.jobs import Shape, as_names
from fragpack.model.phrases import Phrases
from fragpack.model.variants import Variant
from fragpack.operating.gpus import GpuScale
from fragpack.wording import counted

_GPU_KEYS = (
    "gpu_units",
    "gpu_count",
    "gpu_type",
    "gpu_memory",
    "min_gpu_memory",
    "profile",
    "machine_count",
)


class ChosenShape(Record):
    """Of a job with shapes that the plan places."""

    job: str
    shape: int
    runs_as: str
    """Such as "2 × 8 A100": two machines, with eight of those GPUs on each."""
    cost: float
    reason: str = ""
    detail: str = ""
    """Why it is not in its first shape, if the plan says."""


class ShapeWords:
    """What a job takes where it runs, such as "0.5 L4", "2 × 8 A100" or "16 cores"."""

    def __init__(self, instance: Instance) -> None:
        self._whole, self._phrases = GpuScale(instance).units, Phrases(instance.units)

    def __call__(self, job: Job, host: Machine) -> str:
        keys = _telling_keys(job) if isinstance(job, Variant) else []
        if job.gpu_count:
            parts = [self._gpus(job, host), *self._others(job, keys)]
        else:
            parts = list(self._others(job, ["cpu_units", *keys])) or ["no GPU"]
        machines = job.members if isinstance(job, Variant) else 1
        return (f"{machines:,} × " if machines > 1 else "") + ", ".join(parts)

    def _gpus(self, job: Job, host: Machine) -> str:
        slots = f"{job.gpu_count:,} slots of " if job.gpu_count > 1 else ""
        if job.profile:
            return f"{slots}{job.profile}" + (f" on {host.gpu_type}" if host.gpu_type else "")
        whole = host.card.slot or self._whole.get(host.gpu_type, 1)
        share = job.units_on_card(host.card) / whole
        if share == 1:
            count = job.gpu_count
            return f"{count:,} {host.gpu_type}" if host.gpu_type else counted(count, "GPU")
        return f"{slots}{share:.4g} {host.gpu_type or 'GPU'}"

    def _others(self, job: Job, keys: list[str]) -> Iterator[str]:
        phrases = self._phrases
        if "cpu_units" in keys and job.cpu_units:
            yield f"{phrases.amount('cpu', job.cpu_units)}{phrases.noun('cpu')}"
        if "memory_units" in keys and job.memory_units:
            yield f"{phrases.amount('memory', job.memory_units)}{phrases.noun('memory')}"
        if "resources" in keys:
            yield from (f"{count:,} {name}" for name, count in job.resources.items())
        if "selector" in keys:
            yield from (f"{key} {' or '.join(as_names(job.selector[key]))}" for key in job.selector)


def _telling_keys(variant: Variant) -> list[str]:
    """Those in which it differs from a shape that asks for the same GPUs."""

    def value(shape: Shape, key: str) -> object:
        stated = getattr(shape, key)
        return getattr(variant.of, key, 1) if stated is None else stated

    own = variant.stated_shape
    alike = [
        shape
        for shape in variant.of.shapes or ()
        if shape is not own and all(value(shape, key) == value(own, key) for key in _GPU_KEYS)
    ]
    keys = ("cpu_units", "memory_units", "resources", "selector")
    return [key for key in keys if any(value(shape, key) != value(own, key) for shape in alike)]


def chosen_shapes(cluster: Cluster, plan: Plan) -> list[ChosenShape]:
    """In file order. `cluster` is as the plan leaves it."""
    words, found = ShapeWords(cluster.instance), dict[str, ChosenShape]()
    fallbacks = {(row.job, row.shape): row for row in plan.fallbacks}
    for job in cluster.instance.jobs:
        if not isinstance(job, Variant) or job.service or job.of.id in found:
            continue
        if host := cluster.host(job.id):
            why = fallbacks.get((job.of.id, job.shape))
            found[job.of.id] = ChosenShape(
                job=job.of.id,
                shape=job.shape,
                runs_as=words(job, host),
                cost=job.stated_shape.cost,
                reason=why.reason if why else "",
                detail=why.detail if why else "",
            )
    return list(found.values())
