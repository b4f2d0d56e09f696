"""The labels and annotations that several modules read or write."""

GATE = "fragpack/plan"
"""The gate with which a pod waits for a plan. Unlike other gates, it withholds nothing."""
PLANNED_NODE = "fragpack/machine"
PINNED_BY_PLAN = "fragpack/pinned-by-plan"
"""On a pod whose node and cards a plan chose, which a later plan may therefore choose anew."""
CARDS_LABEL = "fragpack/cards-"
"""With a number: on the nodes whose cards suit some pods, where no type of GPU says so."""

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
KUEUE_WORKLOAD = "kueue.x-k8s.io/workload"
KUEUE_POD_SET = "kueue.x-k8s.io/podset"
KUEUE_POD_GROUP = "kueue.x-k8s.io/pod-group-name"
KUEUE_ADMISSION_GATE = "kueue.x-k8s.io/admission"
KUEUE_GATES = (KUEUE_ADMISSION_GATE, "kueue.x-k8s.io/topology")
KUEUE_PRIORITY = "kueue.x-k8s.io/priority-class"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_TASK = "volcano.sh/task-spec"
VOLCANO_PARTITION = "volcano.sh/partition-id"
KAI_QUEUE = "kai.scheduler/queue"
KAI_SCHEDULERS = ("kai-scheduler", "runai-scheduler")
JOB_SET = "jobset.sigs.k8s.io/jobset-name"
