"""The ways in which a node hands out its GPUs, and the names that each of them uses."""

import re
from dataclasses import dataclass
from functools import lru_cache

from fragpack.formats.builder import SLOT

WHOLE_CARD = SLOT

NVIDIA_GPU = "nvidia.com/gpu"
SHARED_GPU = "nvidia.com/gpu.shared"
AMD_GPU = "amd.com/gpu"
PLUGIN_RESOURCES = (NVIDIA_GPU, SHARED_GPU, AMD_GPU)
KOORDINATOR_GPU = "koordinator.sh/gpu"
KOORDINATOR_CORES = "koordinator.sh/gpu-core"
KOORDINATOR_MEMORY = "koordinator.sh/gpu-memory"
KOORDINATOR_RATIO = "koordinator.sh/gpu-memory-ratio"
KOORDINATOR_CARDS = "koordinator.sh/gpu.shared"
KOORDINATOR_RESOURCES = (
    KOORDINATOR_GPU,
    KOORDINATOR_CORES,
    KOORDINATOR_MEMORY,
    KOORDINATOR_RATIO,
    KOORDINATOR_CARDS,
)
KOORDINATOR_ASSIGNMENT = "scheduling.koordinator.sh/device-allocated"
KAI_GROUP = "runai-gpu-group"
HAMI_MODE = "nvidia.com/vgpu-mode"
MIG_PREFIX = "nvidia.com/mig-"
MIG_CONFIG_LABEL = "nvidia.com/mig.config"
MIG_INSTANCES = "mig-instances"
"""What a machine counts them as, where its node offers instances as GPUs."""
HAMI_POLICY = "hami.io/gpu-scheduler-policy"
# After the name of a DeviceClass, this makes the name under which a ResourceQuota counts it.
CLASS_SUFFIX = ".deviceclass.resource.k8s.io/devices"
OPEN_GPU_COUNT = "alibabacloud.com/gpu-count"
OPEN_GPU_MILLI = "alibabacloud.com/gpu-milli"
OPEN_GPU_MODEL = "alibabacloud.com/gpu-card-model"
OPEN_GPU_INDEX = "alibabacloud.com/gpu-index"
PRODUCT_LABELS = (
    "nvidia.com/gpu.product",
    OPEN_GPU_MODEL,
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "amd.com/gpu.product-name",
    "beta.amd.com/gpu.product-name",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.azure.com/sku-gpu-name",
    "gpu.nvidia.com/model",
    "gpu.nvidia.com/class",
    "aliyun.accelerator/nvidia_name",
    "machine.cluster.vke.volcengine.com/gpu-name",
    "node.koordinator.sh/gpu-model",
    "skypilot.co/accelerator",
)
# These name no product, but nodes that differ in one may differ in their cards.
MACHINE_LABELS = (
    "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/instance-type",
    "k8s.amazonaws.com/accelerator",
    "accelerator",
    "nvidia.com/gpu.family",
    "amd.com/gpu.device-id",
)
# Beside a product's name that leaves the size of the card out, such as a100.
EDITION_LABELS = ("karpenter.k8s.aws/instance-gpu-memory", "eks.amazonaws.com/instance-gpu-memory")
CLIQUE_LABEL = "nvidia.com/gpu.clique"

# Labels that an import gives to machines, for the export to read.
SCHEME_LABEL = "fragpack/gpu-sharing"
CARD_IDS_LABEL = "fragpack/gpu-ids"
REPLICAS_LABEL = "fragpack/gpu-replicas"

PLUGIN = "device-plugin"
KAI = "kai"
OPEN_GPU_SHARE = "open-gpu-share"
KOORDINATOR = "koordinator"
DRA = "dra"


@dataclass(frozen=True)
class VirtualGpus:
    """HAMi, or Volcano's port of it: one design under two sets of names."""

    name: str
    count: str
    memory: str
    memory_percentage: str
    cores: str
    register: str
    """The node annotation that lists the cards."""
    columns: tuple[str, ...]
    """The fields of a card there, as its JSON form names them."""
    assignment: str
    """The pod annotation that says what it holds of which card."""
    use_cards: str
    """The pod annotation that restricts it to some cards."""


HAMI = VirtualGpus(
    name="hami",
    count=NVIDIA_GPU,
    memory="nvidia.com/gpumem",
    memory_percentage="nvidia.com/gpumem-percentage",
    cores="nvidia.com/gpucores",
    register="hami.io/node-nvidia-register",
    columns=("id", "count", "devmem", "devcore", "type", "numa", "health", "index", "mode"),
    assignment="hami.io/vgpu-devices-allocated",
    use_cards="nvidia.com/use-gpuuuid",
)
VOLCANO = VirtualGpus(
    name="volcano",
    count="volcano.sh/vgpu-number",
    memory="volcano.sh/vgpu-memory",
    memory_percentage="volcano.sh/vgpu-memory-percentage",
    cores="volcano.sh/vgpu-cores",
    register="volcano.sh/node-vgpu-register",
    columns=("id", "count", "devmem", "type", "health", "mode"),
    assignment="volcano.sh/vgpu-ids-new",
    use_cards="volcano.sh/vgpu-use-gpuuuid",
)
VIRTUAL = {scheme.name: scheme for scheme in (HAMI, VOLCANO)}

# These become slots and shares of slots; any other resource is counted by name.
GPU_RESOURCES = frozenset(
    {*PLUGIN_RESOURCES, OPEN_GPU_COUNT, OPEN_GPU_MILLI, "nvidia.com/priority"}
    | {*KOORDINATOR_RESOURCES}
    | {name for s in VIRTUAL.values() for name in (s.count, s.memory, s.memory_percentage, s.cores)}
)

_CARD_LIKE = re.compile(r"gpu|cuda|(?<!i)npu|mlu|dcu|gcu|ascend")
# A network that serves GPUs is often named for them. A domain may end in .net whatever it is for.
_NETWORK_LIKE = re.compile(
    r"(?<![a-z])(network(s|ing)?|rdma|gpudirect)(?![a-z])"
    r"|/(.*[^a-z])?(gpu)?(net|nics?|ib|infiniband|roce|hca|efa)(?![a-z])"
)


@lru_cache(maxsize=1024)
def is_part_of_a_card(resource: str) -> bool:
    """Whether it likely stands for an accelerator or a share of one, by its name alone."""
    name = resource.lower()
    is_other = name.endswith(CLASS_SUFFIX) or _NETWORK_LIKE.search(name)
    return bool(_CARD_LIKE.search(name)) and not is_other
