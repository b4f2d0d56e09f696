# A made-up cluster whose cards are cut: two nodes under the device plugin, and one under DRA.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: busy
    labels:
      kubernetes.io/hostname: busy
      nvidia.com/gpu.count: "1"
      nvidia.com/gpu.memory: "40960"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: mixed
  status:
    allocatable:
      {cpu: "32", memory: 240Gi, pods: "110", nvidia.com/mig-1g.5gb: "2",
       nvidia.com/mig-2g.10gb: "1", nvidia.com/mig-3g.20gb: "1"}
- apiVersion: v1
  kind: Node
  metadata:
    name: idle
    labels:
      kubernetes.io/hostname: idle
      nvidia.com/gpu.count: "2"
      nvidia.com/gpu.memory: "40960"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.config: all-1g.5gb
      nvidia.com/mig.config.state: success
      nvidia.com/mig.strategy: mixed
  status:
    allocatable: {cpu: "32", memory: 240Gi, pods: "110", nvidia.com/mig-1g.5gb: "14"}
- apiVersion: v1
  kind: Node
  metadata: {name: dra, labels: {kubernetes.io/hostname: dra}}
  status:
    allocatable: {cpu: "32", memory: 240Gi, pods: "110"}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: dra-gpu.nvidia.com}
  spec:
    driver: gpu.nvidia.com
    nodeName: dra
    pool: {name: dra, generation: 1, resourceSliceCount: 1}
    devices:
    - name: gpu-0-mig-4g40gb-5-0
      attributes:
        type: {string: mig}
        profile: {string: 4g.40gb}
        productName: {string: NVIDIA H100 80GB HBM3}
        parentUUID: {string: GPU-0}
      capacity: {memory: {value: 40448Mi}}
    - name: gpu-0-mig-3g40gb-9-4
      attributes:
        type: {string: mig}
        profile: {string: 3g.40gb}
        productName: {string: NVIDIA H100 80GB HBM3}
        parentUUID: {string: GPU-0}
      capacity: {memory: {value: 40448Mi}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaimTemplate
  metadata: {name: half, namespace: serving}
  spec:
    spec:
      devices:
        requests:
        - name: mig
          exactly:
            deviceClassName: mig.nvidia.com
            selectors:
            - cel: {expression: "device.attributes['gpu.nvidia.com'].profile == '3g.40gb'"}
- apiVersion: v1
  kind: Pod
  metadata: {name: chat, namespace: serving}
  spec:
    schedulingGates: [{name: fragpack/plan}]
    resourceClaims: [{name: gpu, resourceClaimTemplateName: half}]
    containers: [{name: main, resources: {requests: {cpu: "4"}, claims: [{name: gpu}]}}]
  status: {phase: Pending}
- apiVersion: v1
  kind: Pod
  metadata: {name: speech, namespace: serving}
  spec:
    nodeName: busy
    containers: [{name: main, resources: {limits: {cpu: "4", nvidia.com/mig-3g.20gb: "1"}}}]
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata: {name: notebook, namespace: research}
  spec:
    schedulingGates: [{name: fragpack/plan}]
    containers: [{name: main, resources: {limits: {cpu: "2", nvidia.com/mig-2g.10gb: "1"}}}]
  status: {phase: Pending}
- apiVersion: v1
  kind: Pod
  metadata: {name: tune, namespace: research}
  spec:
    schedulingGates: [{name: fragpack/plan}]
    containers: [{name: main, resources: {limits: {cpu: "8", nvidia.com/mig-4g.20gb: "1"}}}]
  status: {phase: Pending}
- apiVersion: v1
  kind: Pod
  metadata: {name: rerank, namespace: serving}
  spec:
    schedulingGates: [{name: fragpack/plan}]
    containers: [{name: main, resources: {limits: {cpu: "4", nvidia.com/mig-3g.20gb: "1"}}}]
  status: {phase: Pending}
