"""Whatever is wrong in an object of any kind, the import reads it or names it."""

import json
import os
import random

import pytest
import yaml

from fragpack.model import InputError
from kubernetes_objects import Imported, device_class, gpu_claim, gpu_node, gpu_slice

OBJECTS = yaml.safe_load("""
- {kind: Pod, metadata: {name: a, uid: a, labels: {app: x, kai.scheduler/subgroup-name: s},
     annotations: {pod-group-name: kai, gpu-memory: "900"}},
   spec: {schedulerName: kai-scheduler, containers: [{resources: {requests: {cpu: 1}}}]}}
- {kind: Pod, metadata: {name: b, uid: b, labels: {app: x},
     ownerReferences: [{kind: Job, name: j}]},
   spec: {nodeName: n, containers: [{name: c, resources: {requests: {cpu: 1}}}],
     resourceClaims: [{name: g, resourceClaimName: c}],
     topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]},
   status: {containerStatuses: [{name: c, allocatedResources: {cpu: 2}}],
     conditions: [{reason: x}]}}
- {kind: Pod, metadata: {name: c, uid: c},
   spec: {containers: [{}], schedulingGroup: {podGroupName: child}, priority: 5}}
- {kind: ResourceClaim, metadata: {name: c},
   spec: {devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com, count: 1}}]}},
   status: {allocation: {devices: {results: [{driver: gpu.nvidia.com, pool: n, device: gpu-0}]}}}}
- {kind: Job, metadata: {name: j, uid: j}, status: {failed: 1},
   spec: {backoffLimit: 2, template: &pods {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}}
- {kind: PodDisruptionBudget, metadata: {name: p}, spec: {selector: {matchLabels: {app: x}}},
   status: {disruptionsAllowed: 1}}
- {kind: ResourceQuota, metadata: {name: r}, spec: {hard: {requests.cpu: 9, pods: 99}}}
- {kind: PodGroup, metadata: {name: kai},
   spec: {queue: k, minSubGroup: 1, subGroups: [{name: s, parent: t, minMember: 1}, {name: t}],
     topologyConstraint: {requiredTopologyLevel: rack}}}
- {kind: PodGroup, metadata: {name: child},
   spec: {parentCompositePodGroupName: top, schedulingPolicy: {gang: {minCount: 1}}}}
- {kind: CompositePodGroup, metadata: {name: top},
   spec: {schedulingConstraints: {topology: [{key: rack}]}, disruptionMode: {all: {}}}}
- {apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: k},
   spec: {parentQueue: k, resources: {gpu: {limit: 2}, cpu: {limit: 4000}}}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: w},
   spec: {queueName: q, priority: 3, podSets: [{count: 2, minCount: 1, template: *pods,
     topologyRequest: {podSetSliceRequiredTopology: rack, podSetSliceSize: 2}}]}}
- {kind: LocalQueue, metadata: {name: q}, spec: {clusterQueue: cq}}
- {kind: ClusterQueue, metadata: {name: cq}, spec: {cohortName: all,
     resourceGroups: [{flavors: [{name: f, resources: [{name: cpu, nominalQuota: 4}]}]}]}}
- {kind: ResourceFlavor, metadata: {name: f}, spec: {nodeLabels: {rack: r}}}
- {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: v},
   spec: {tasks: [{name: t, replicas: 4, template: *pods,
     partitionPolicy: {partitionSize: 2, networkTopology: {highestTierAllowed: 1}}}]}}
- {kind: HyperNode, metadata: {name: h},
   spec: {tier: 1, members: [{type: Node, selector: {regexMatch: {pattern: ^n}}}]}}
""")
OBJECTS += [gpu_node("m", rack="r"), gpu_node("n", 0), gpu_slice(), device_class(), gpu_claim()]
DAMAGE = [None, "", "0", "(", "x", -1, 0, 3, 0.5, 10**30, True, [], {}, [[]], {"a": None}]


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_the_objects_are_sound_as_they_are():
    instance = Imported(*OBJECTS, evict=True).instance
    assert (len(instance.jobs), len(instance.running), len(instance.groups)) == (8, 1, 4)


@pytest.mark.parametrize("index", range(len(OBJECTS)), ids=[each["kind"] for each in OBJECTS])
def test_a_damaged_object_is_read_or_named(index):
    rng = random.Random(index)
    for _ in range(int(os.environ.get("FRAGPACK_SEEDS", 15))):
        objects = json.loads(json.dumps(OBJECTS))
        holder, key = rng.choice(list(places(objects[index])))
        holder[key] = rng.choice(DAMAGE)
        try:
            assert Imported(*objects, evict=True).instance.machines
        except InputError as error:
            assert f"items[{index}]" in str(error)
