"""The objects with which operators describe a run of several kinds of pod."""

from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from fragpack.formats.kubernetes.api.base import ApiType, Count, Metadata, Object, under
from fragpack.formats.kubernetes.api.batch import ControllerSpec, PodMaker
from fragpack.formats.kubernetes.api.core import PersistentVolumeClaim, Resources, Template


class ReplicatedJob(ApiType):
    name: str = Field(min_length=1)
    replicas: Count = 1
    metadata: Annotated[Metadata, under("template", "metadata")] = Metadata()
    spec: Annotated[ControllerSpec, under("template", "spec")]


class JobSetSpec(ApiType):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    volume_claim_policies: Any = None


class JobSet(PodMaker):
    spec: JobSetSpec


class _LeaderAndWorkers(ApiType):
    size: Annotated[Count, Field(ge=1)] = 1
    leader_template: Template | None = None
    worker_template: Template
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()


class LeaderWorkerSet(PodMaker):
    replicas: Annotated[Count, under("spec", "replicas")] = 1
    group: Annotated[_LeaderAndWorkers, under("spec", "leaderWorkerTemplate")]


class _ReplicaSpec(ApiType):
    replicas: Count = 1
    template: Template


class _SchedulingPolicy(ApiType):
    min_available: Count = 0
    queue: str = ""
    priority_class: str = ""


_FRAMEWORKS = ("pytorch", "tf", "mpi", "xgb", "paddle", "jax")


class KubeflowJob(PodMaker):
    """A PyTorchJob, or one of its siblings."""

    roles: dict[str, _ReplicaSpec] = Field(
        validation_alias=AliasChoices(*(AliasPath("spec", f"{f}ReplicaSpecs") for f in _FRAMEWORKS))
    )
    suspend: Annotated[bool, under("spec", "runPolicy", "suspend")] = False
    policy: Annotated[_SchedulingPolicy | None, under("spec", "runPolicy", "schedulingPolicy")] = (
        None
    )
    fewest_workers: Annotated[Count | None, under("spec", "elasticPolicy", "minReplicas")] = None


class _RayWorkers(ApiType):
    group_name: str = "group"
    replicas: Count = 0
    min_replicas: Count = 0
    max_replicas: int = Field(default=2**31, ge=0)
    num_of_hosts: Count = 1
    suspend: bool = False
    template: Template


class RayClusterSpec(ApiType):
    head: Annotated[Template, under("headGroupSpec", "template")]
    worker_group_specs: tuple[_RayWorkers, ...] = ()
    enable_in_tree_autoscaling: bool = False
    autoscaler: Annotated[Resources | None, under("autoscalerOptions", "resources")] = None


class RayCluster(PodMaker):
    cluster: RayClusterSpec = Field(validation_alias="spec")


class RayService(PodMaker):
    cluster: Annotated[RayClusterSpec, under("spec", "rayClusterConfig")]


class RayJob(PodMaker):
    cluster: Annotated[RayClusterSpec | None, under("spec", "rayClusterSpec")] = None
    """None if it runs on a cluster that exists."""
    submission_mode: Annotated[str, under("spec", "submissionMode")] = "K8sJobMode"
    submitter: Annotated[Template | None, under("spec", "submitterPodTemplate")] = None


class TrainingRuntime(Object):
    """Or a ClusterTrainingRuntime."""

    kind: str
    nodes: Annotated[Count, under("spec", "mlPolicy", "numNodes")] = 1
    torch: Annotated[Any, under("spec", "mlPolicy", "torch")] = None
    launcher_is_node: Annotated[bool, under("spec", "mlPolicy", "mpi", "runLauncherAsNode")] = False
    marks: Annotated[Metadata, under("spec", "template", "metadata")] = Metadata()
    job_set: Annotated[JobSetSpec, under("spec", "template", "spec")] = JobSetSpec()

    @property
    def id(self) -> str:
        return super().id if self.kind == "TrainingRuntime" else self.metadata.name


def _without_containers(patch: Any) -> Any:
    """A patch need not name a container, and cannot change what one asks for."""
    if not isinstance(patch, dict) or not isinstance(spec := patch.get("spec") or {}, dict):
        return patch
    return patch | {"spec": spec | {"containers": [], "initContainers": []}}


class _JobPatch(ApiType):
    name: str = ""
    metadata: Annotated[Metadata, under("template", "metadata")] = Metadata()
    pods: Annotated[
        Template | None, under("template", "spec", "template"), BeforeValidator(_without_containers)
    ] = None


class _RuntimePatch(ApiType):
    marks: Annotated[Metadata, under("trainingRuntimeSpec", "template", "metadata")] = Metadata()
    jobs: Annotated[
        tuple[_JobPatch, ...], under("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
    ] = ()


class TrainJob(PodMaker):
    runtime: TrainingRuntime | None = None
    """No part of the object: it is looked up in the dump."""
    runtime_name: Annotated[str, under("spec", "runtimeRef", "name")]
    runtime_kind: Annotated[str, under("spec", "runtimeRef", "kind")] = ""
    nodes: Annotated[Count | None, under("spec", "trainer", "numNodes")] = None
    per_node: Annotated[Resources, under("spec", "trainer", "resourcesPerNode")] = Resources()
    patches: Annotated[tuple[_RuntimePatch, ...], under("spec", "runtimePatches")] = ()
    older_patches: Any = Field(
        default=None,
        validation_alias=AliasChoices(
            AliasPath("spec", "podTemplateOverrides"), AliasPath("spec", "podSpecOverrides")
        ),
    )
