"""Pods that nothing would replace, launchers, and every spelling of "do not disrupt"."""

import pytest

from kubernetes_objects import Imported, api_object, kind_of, node, owned_by, pod, template


def fate(*objects, **options):
    """Whether the pod `p` may move, and whether it may be evicted."""
    found = Imported(*objects, evict=True, **options)
    return not found.is_pinned("p"), found["p"].preemptible


@pytest.mark.parametrize("where", ["labels", "annotations"])
@pytest.mark.parametrize(
    ("mark", "keeping", "freeing"),
    [
        ("karpenter.sh/do-not-disrupt", ["true", "True", "30m", "1h30m"], ["false", ""]),
        ("karpenter.sh/do-not-evict", ["true"], ["false"]),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", ["false", "on-completion"], ["true"]),
        ("descheduler.alpha.kubernetes.io/prefer-no-eviction", ["", "true", "false"], []),
        ("volcano.sh/preemptable", ["false", "0", "F", "yes", "tRue", ""], ["true", "1", "T"]),
        ("volcano.sh/cooldown-time", ["600s"], []),
        ("quota.scheduling.koordinator.sh/preemptible", ["false"], ["true"]),
        ("scheduling.koordinator.sh/disable-preemptible", ["true"], []),
        ("scheduling.koordinator.sh/eviction-cost", ["2147483647"], []),
        ("yunikorn.apache.org/allow-preemption", ["false"], ["true"]),
        ("kai.scheduler/preemptibility", ["non-preemptible"], ["preemptible"]),
        ("runai/preemptibility", ["non-preemptible"], ["preemptible"]),
        ("spotinst.io/restrict-scale-down", ["true"], ["false"]),
        ("autoscaling.cast.ai/removal-disabled", ["true"], ["false"]),
        ("beta.evictor.cast.ai/eviction-disabled", ["true"], ["false"]),
    ],
)
def test_each_spelling_keeps_a_pod(mark, keeping, freeing, where):
    for value in keeping + freeing:
        marked = pod(on="n", **{where: {mark: value}})
        # Without this option, a mark that is not known would keep the pod too.
        found = fate(node(), marked, allow_restarts=True, plan_withheld=True)
        assert found == (value in freeing,) * 2, value


def test_kai_goes_by_priority_where_it_cannot_read_the_mark():
    marks = {"kai.scheduler/preemptibility": "maybe"}
    for priority, is_free in ((99, True), (100, False)):
        own = pod(on="n", labels=marks, schedulerName="kai-scheduler", priority=priority)
        assert fate(node(), own) == (is_free, is_free)


@pytest.mark.parametrize(("value", "is_free"), [("false", False), ("true", True)])
def test_a_pod_group_or_a_priority_class_speaks_for_its_pods(value, is_free):
    marks = {"volcano.sh/preemptable": value}
    group = api_object("scheduling.volcano.sh/v1beta1", "PodGroup", "g", annotations=marks)
    member = pod(on="n", annotations={"scheduling.k8s.io/group-name": "g"})
    assert fate(node(), group, member) == (is_free, is_free)
    rank = kind_of("PriorityClass", "c", value=1)
    rank["metadata"]["annotations"] = {"yunikorn.apache.org/allow-preemption": value}
    assert fate(node(), rank, pod(on="n", priorityClassName="c")) == (is_free, is_free)


@pytest.mark.parametrize(
    "mark",
    [
        "karpenter.sh/do-not-disrupt",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "autoscaling.cast.ai/removal-disabled",
    ],
)
def test_a_node_that_must_not_be_disrupted_keeps_its_pods(mark):
    nodes = node(annotations={mark: "true"}), node("other", annotations={mark: "false"})
    assert fate(*nodes, pod(on="n")) == (False, False)
    assert fate(*nodes, pod(on="other")) == (True, True)


@pytest.mark.parametrize("allow_restarts", [False, True])
@pytest.mark.parametrize(
    "owners", [{"ownerReferences": []}, owned_by("ConfigMap"), owned_by("Workflow")]
)
def test_a_pod_that_nothing_would_replace_never_moves(owners, allow_restarts):
    bare = pod(on="n", metadata=owners)
    assert fate(node(), bare, allow_restarts=allow_restarts) == (False, True)


def job_of(kind):
    spec = {"template": template()}
    return api_object("batch/v1", "Job", "launcher", spec, uid="1", **owned_by(kind, "ring"))


LAUNCHER = pod(on="n", metadata=owned_by("Job", "launcher"))


@pytest.mark.parametrize(
    ("kind", "moves"), [("MPIJob", False), ("RayJob", False), ("Other", False), ("CronJob", True)]
)
def test_the_job_of_an_operator_stays_unless_restarts_are_allowed(kind, moves):
    assert fate(node(), job_of(kind), LAUNCHER)[0] == moves
    assert fate(node(), job_of(kind), LAUNCHER, allow_restarts=True)[0]


def test_a_launcher_is_evicted_only_with_its_workers():
    worker = pod("w", on="n", metadata=owned_by("MPIJob", "ring"))
    found = Imported(node(), job_of("MPIJob"), LAUNCHER, worker, evict=True)
    assert found.rules() == [{"min_placed": 2}]


def test_a_training_jobs_label_counts_whatever_owns_the_pod():
    labels = {"training.kubeflow.org/job-name": "ring"}
    assert not fate(node(), pod(on="n", labels=labels, metadata=owned_by("StatefulSet")))[0]
