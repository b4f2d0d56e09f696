"""The table of the kinds that make pods. A new one needs a model, a reader and a row."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.manifests import jobs, kubeflow, ray, volcano
from fragpack.formats.kubernetes.manifests.parts import Part


class Kind(NamedTuple):
    group: str
    name: str
    model: type[api.PodMaker]
    parts: Callable[[Any], Iterable[Part]]
    port: api.Port | None = None
    """What its operator adds to each pod, unless a port has that name."""


def _of_kubeflow(name: str, port: api.Port | None = None) -> Kind:
    return Kind("kubeflow.org", name, api.KubeflowJob, kubeflow.of_job, port)


KINDS = (
    Kind("apps", "Deployment", api.Controller, jobs.of_replicas),
    Kind("apps", "ReplicaSet", api.Controller, jobs.of_replicas),
    Kind("apps", "StatefulSet", api.Controller, jobs.of_stateful_set),
    Kind("batch", "Job", api.Controller, jobs.of_job),
    Kind("batch.volcano.sh", "Job", api.VolcanoJob, volcano.of_job),
    Kind("jobset.x-k8s.io", "JobSet", api.JobSet, jobs.of_job_set),
    Kind("leaderworkerset.x-k8s.io", "LeaderWorkerSet", api.LeaderWorkerSet, jobs.of_groups),
    _of_kubeflow("PyTorchJob", api.Port(23456, name="pytorchjob-port")),
    _of_kubeflow("TFJob", api.Port(2222, name="tfjob-port")),
    _of_kubeflow("XGBoostJob", api.Port(9999, name="xgboostjob-port")),
    _of_kubeflow("PaddleJob", api.Port(36543, name="master")),
    _of_kubeflow("JAXJob", api.Port(6666, name="jaxjob-port")),
    _of_kubeflow("MPIJob"),
    Kind("trainer.kubeflow.org", "TrainJob", api.TrainJob, kubeflow.of_train_job),
    Kind("ray.io", "RayCluster", api.RayCluster, ray.of_cluster),
    Kind("ray.io", "RayService", api.RayService, ray.of_cluster),
    Kind("ray.io", "RayJob", api.RayJob, ray.of_job),
)
_BY_MODEL = {(kind.model, kind.name): kind for kind in KINDS}


def model_of(name: str, group: str) -> type[api.PodMaker] | None:
    """Hand-written objects often state no group, or an old one without a dot."""
    found = (k for k in KINDS if k.name == name and (k.group == group or "." not in group))
    return next((kind.model for kind in found), None)


def parts_of(manifest: api.PodMaker) -> Iterable[Part]:
    kind = _BY_MODEL[type(manifest), manifest.kind]
    parts = (part for part in kind.parts(manifest) if part.pods)
    return (part.with_default_port(kind.port) for part in parts) if kind.port else parts
