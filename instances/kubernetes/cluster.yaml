# A made-up cluster, in the form of `kubectl get nodes,pods,podgroups,priorityclasses -A -o yaml`.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: control-1
      kubernetes.io/os: linux
      node-role.kubernetes.io/control-plane: ""
      topology.kubernetes.io/zone: a
    name: control-1
    uid: 6513270e-269e-4d37-b2a7-4de452e6b438
  spec:
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
  status:
    allocatable:
      cpu: 7690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 28695296Ki
      pods: "110"
    capacity:
      cpu: "8"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 32992000Ki
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: d23f0824-128b-4f33-8c5c-7fd0a6a3a450
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 9531985d5d9d49f89818e811892f902b
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 36f675cc-81e7-4ef5-a8e2-5d940ed90475
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a100-1
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "8"
      nvidia.com/gpu.memory: "81920"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: single
      topology.kubernetes.io/zone: b
    name: a100-1
    uid: 6b0d549b-6f03-475a-9600-a35a099950d8
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 95690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1051447296Ki
      nvidia.com/gpu: "8"
      pods: "110"
    capacity:
      cpu: "96"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1055744000Ki
      nvidia.com/gpu: "8"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 8d116ece-1738-47d9-bd9c-172411e20b8f
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 90c192cfd3ac44af8f21ddb66cad4a26
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: a170b338-3926-4059-b28c-105d1fb17c23
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a100-2
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "8"
      nvidia.com/gpu.memory: "81920"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: single
      topology.kubernetes.io/zone: a
    name: a100-2
    uid: 0fd630f1-f29d-4da9-953f-48f1a09f76b5
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 95690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1051447296Ki
      nvidia.com/gpu: "8"
      pods: "110"
    capacity:
      cpu: "96"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1055744000Ki
      nvidia.com/gpu: "8"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 0cb1e29c-658c-4a14-95e6-0af593bd04cf
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 8e81973e0bec47b0b898d190f9ebdacc
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 6b4cb242-4a23-4596-a217-beaddbc496cb
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a100-3
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "8"
      nvidia.com/gpu.memory: "81920"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: single
      topology.kubernetes.io/zone: b
    name: a100-3
    uid: 92276658-1e27-41c0-8a6a-63ec24ede6a4
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 95690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1051447296Ki
      nvidia.com/gpu: "8"
      pods: "110"
    capacity:
      cpu: "96"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1055744000Ki
      nvidia.com/gpu: "8"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: ae97ba94-d0ed-482f-8f6d-05584ef8aa38
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 923a736994e34f919a61dbe22e44158b
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 18f135d2-5f55-4203-b018-50c5a38fd547
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: a100-4
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "8"
      nvidia.com/gpu.memory: "81920"
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: single
      topology.kubernetes.io/zone: a
    name: a100-4
    uid: 907a70c3-1012-4037-b64c-e4228c38fb29
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
  status:
    allocatable:
      cpu: 95690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1051447296Ki
      nvidia.com/gpu: "8"
      pods: "110"
    capacity:
      cpu: "96"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 1055744000Ki
      nvidia.com/gpu: "8"
      pods: "110"
    conditions:
    - reason: NodeStatusUnknown
      status: Unknown
      type: MemoryPressure
    - reason: NodeStatusUnknown
      status: Unknown
      type: DiskPressure
    - reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 7f150524-34b9-45df-9e77-69b10f4205b4
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: c6f877186d76407e881ed162ae2eb154
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: ec66a787-95e7-41d1-b731-af10506bf2ef
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      hami.io/node-nvidia-register: "GPU-3f98e277-4cbd-47ad-9c90-a9587403e430,10,15360,100,NVIDIA-Tesla T4,0,true,0,hami-core:GPU-c7a2ea20-b2f1-4c94-ae05-319acb5c7427,10,15360,100,NVIDIA-Tesla T4,0,true,1,hami-core:GPU-4cdd2055-930d-4eaf-94f4-733f3e7d1bfb,10,15360,100,NVIDIA-Tesla T4,0,true,2,hami-core:GPU-57ee05cd-e009-42c7-bebf-f20686734721,10,15360,100,NVIDIA-Tesla T4,0,true,3,hami-core:"
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      gpu: "on"
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: t4-1
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "4"
      nvidia.com/gpu.memory: "15360"
      nvidia.com/gpu.product: Tesla-T4
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "false"
      nvidia.com/mig.strategy: none
      topology.kubernetes.io/zone: b
    name: t4-1
    uid: 9be4bcfc-49b6-4a08-b2e6-cc3ababced20
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 47690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 193655296Ki
      nvidia.com/gpu: "40"
      pods: "110"
    capacity:
      cpu: "48"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 197952000Ki
      nvidia.com/gpu: "40"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 830e07bc-1e39-4f10-92bd-4acefaecbd38
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 5790f82ec1d34cffaa3af4d46b0a18e8
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 6bf46c69-7d2c-4f82-aeea-cbe226e87555
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      hami.io/node-nvidia-register: "GPU-13deef86-ab10-41d0-b646-e1f40a097c97,10,15360,100,NVIDIA-Tesla T4,0,true,0,hami-core:GPU-ca02135e-92b1-43f2-8ede-0d7ac3baea9e,10,15360,100,NVIDIA-Tesla T4,0,true,1,hami-core:GPU-57124242-5051-41cc-917f-9acae01f5057,10,15360,100,NVIDIA-Tesla T4,0,true,2,hami-core:GPU-7f26144b-9828-4fcd-99a5-4a7bb1fee08f,10,15360,100,NVIDIA-Tesla T4,0,false,3,hami-core:"
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      gpu: "on"
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: t4-2
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "4"
      nvidia.com/gpu.memory: "15360"
      nvidia.com/gpu.product: Tesla-T4
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "false"
      nvidia.com/mig.strategy: none
      topology.kubernetes.io/zone: a
    name: t4-2
    uid: 119a72d1-74c9-4f6a-8c01-1cdd9474031b
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 47690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 193655296Ki
      nvidia.com/gpu: "30"
      pods: "110"
    capacity:
      cpu: "48"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 197952000Ki
      nvidia.com/gpu: "40"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 451abd81-f1d6-4ed6-97f5-e837d70820fe
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 10a3d6b2aa05411ab2715945795e8229
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 4f426dcb-b394-4b36-bb2d-420f0f88080b
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: l4-1
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "2"
      nvidia.com/gpu.memory: "23034"
      nvidia.com/gpu.product: NVIDIA-L4
      nvidia.com/gpu.replicas: "4"
      nvidia.com/gpu.sharing-strategy: time-slicing
      nvidia.com/mig.capable: "false"
      nvidia.com/mig.strategy: none
      topology.kubernetes.io/zone: a
    name: l4-1
    uid: ae658f33-fe3b-490b-93f4-48b3a5aa3c81
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 23690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 94679296Ki
      nvidia.com/gpu.shared: "8"
      pods: "110"
    capacity:
      cpu: "24"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 98976000Ki
      nvidia.com/gpu.shared: "8"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: b774eb52-48db-40af-b215-8370d269a9a5
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 58d5563dab2c431ea315128862c33a4f
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 5affb229-7631-4992-b0ce-583505c6af07
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
    creationTimestamp: "2025-01-14T09:12:40Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: mig-1
      kubernetes.io/os: linux
      nvidia.com/gpu.count: "1"
      nvidia.com/gpu.memory: "40960"
      nvidia.com/gpu.product: NVIDIA-A100-PCIE-40GB
      nvidia.com/gpu.replicas: "1"
      nvidia.com/mig.capable: "true"
      nvidia.com/mig.strategy: mixed
      topology.kubernetes.io/zone: b
    name: mig-1
    uid: 7e62aa0a-1df9-4d78-9c65-39382b0537e6
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable:
      cpu: 31690m
      ephemeral-storage: "1698756925085"
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 259639296Ki
      nvidia.com/mig-1g.5gb: "4"
      nvidia.com/mig-3g.20gb: "1"
      pods: "110"
    capacity:
      cpu: "32"
      ephemeral-storage: 1843269236Ki
      hugepages-1Gi: "0"
      hugepages-2Mi: "0"
      memory: 263936000Ki
      nvidia.com/mig-1g.5gb: "4"
      nvidia.com/mig-3g.20gb: "1"
      pods: "110"
    conditions:
    - reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - reason: KubeletReady
      status: "True"
      type: Ready
    nodeInfo:
      architecture: amd64
      bootID: 49952399-c4aa-4ac1-b7dc-76fb0f17a300
      containerRuntimeVersion: containerd://1.7.24
      kernelVersion: 5.15.0-130-generic
      kubeProxyVersion: v1.32.2
      kubeletVersion: v1.32.2
      machineID: 65dc9f503f634f83bd0561e6211c70cf
      operatingSystem: linux
      osImage: Ubuntu 22.04.5 LTS
      systemUUID: 7f1b103c-df15-42b0-aab4-77d26415479c
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      kubernetes.io/config.mirror: 66d2287672fd4202aa96fb1a14a0f9e7
    creationTimestamp: "2025-03-10T06:00:52Z"
    labels:
      app: etcd
    name: etcd-control-1
    namespace: kube-system
    ownerReferences:
    - apiVersion: v1
      controller: true
      kind: Node
      name: control-1
      uid: 47469a4d-8cdb-405f-9d2e-16096e36aab0
    uid: 230d977e-e225-4159-8720-771f8ca81811
  spec:
    containers:
    - image: registry.example.com/kube-system/etcd:1.4
      name: etcd
      resources:
        limits:
          memory: 100Mi
        requests:
          cpu: 100m
          memory: 100Mi
    nodeName: control-1
    priority: 2000001000
    priorityClassName: system-node-critical
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoExecute
      operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:07:11Z"
    labels:
      app: node-exporter
    name: node-exporter-5rp4q
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 153e7c2a-26a2-40bd-bb12-87fff52ddf5d
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - control-1
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: control-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:14:26Z"
    labels:
      app: node-exporter
    name: node-exporter-bt9xh
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 254b0c4e-010c-4759-882c-9cbc43435cc5
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - a100-1
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: a100-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:21:29Z"
    labels:
      app: node-exporter
    name: node-exporter-ng5vz
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 0dd27a65-bd62-4881-ad1b-72dba7abe1c2
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - a100-2
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: a100-2
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:28:40Z"
    labels:
      app: node-exporter
    name: node-exporter-48wqq
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 7b45145c-1a81-482c-a4e5-0cad66237a04
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - a100-3
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: a100-3
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:35:36Z"
    labels:
      app: node-exporter
    name: node-exporter-jshfn
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 000f49c8-1a35-4ca0-8d75-985d99c94309
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - a100-4
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: a100-4
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:42:16Z"
    labels:
      app: node-exporter
    name: node-exporter-pzbdj
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: a268aa87-2607-479d-a050-914a9d33a01c
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - t4-1
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:49:09Z"
    labels:
      app: node-exporter
    name: node-exporter-tffts
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: 15fc899e-4fd5-4dbe-bbdc-968b7afb2c68
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - t4-2
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: t4-2
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T06:56:33Z"
    labels:
      app: node-exporter
    name: node-exporter-lt95h
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: f373ca53-3488-4876-85e9-99f3842e7fc2
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - l4-1
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: l4-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:03:16Z"
    labels:
      app: node-exporter
    name: node-exporter-b7vm2
    namespace: monitoring
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: DaemonSet
      name: node-exporter
      uid: 3bbbe9ea-a894-4c89-bb61-867626bb7dbd
    uid: d86f40f6-b239-43c7-974c-77a2dd02de92
  spec:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchFields:
            - key: metadata.name
              operator: In
              values:
              - mig-1
    containers:
    - image: registry.example.com/monitoring/node-exporter:1.4
      name: node-exporter
      resources:
        limits:
          memory: 180Mi
        requests:
          cpu: 100m
          memory: 180Mi
    nodeName: mig-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - operator: Exists
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      karpenter.sh/do-not-disrupt: "true"
    creationTimestamp: "2025-03-10T07:10:14Z"
    labels:
      app: finetune
    name: finetune-p7kww
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: finetune
      uid: fc241d0b-c9d4-48b1-8fbf-33609cfc8652
    uid: a2eddbbd-5464-4cc2-80b0-c08bc7702420
  spec:
    containers:
    - image: registry.example.com/research/finetune:1.4
      name: finetune
      resources:
        limits:
          memory: 384Gi
          nvidia.com/gpu: "4"
        requests:
          cpu: "32"
          memory: 384Gi
          nvidia.com/gpu: "4"
    nodeName: a100-1
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:17:17Z"
    labels:
      app: chat
    name: chat-7j8k9q68k-jvtp6
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: chat-7j8k9q68k
      uid: b1491e24-3192-4704-8259-405278e4b98d
    uid: ca44eb86-0726-425c-bd56-a926076b3e36
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/chat:1.4
      name: chat
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeName: a100-1
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:24:57Z"
    labels:
      app: chat
    name: chat-7j8k9q68k-fktjn
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: chat-7j8k9q68k
      uid: b1491e24-3192-4704-8259-405278e4b98d
    uid: fc394724-9fc2-40a1-bb8f-2ab53451d013
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/chat:1.4
      name: chat
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeName: a100-2
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:31:40Z"
    labels:
      app: summarize
    name: summarize-2p82d94fq-857jt
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: summarize-2p82d94fq
      uid: f237e45a-cd02-45e1-9635-3d03551fd8f9
    uid: ca04c79f-6f15-46ad-adb3-997fe39639be
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/summarize:1.4
      name: summarize
      resources:
        limits:
          memory: 384Gi
          nvidia.com/gpu: "4"
        requests:
          cpu: "32"
          memory: 384Gi
          nvidia.com/gpu: "4"
    nodeName: a100-2
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:38:52Z"
    labels:
      app: chat
    name: chat-7j8k9q68k-gbgxs
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: chat-7j8k9q68k
      uid: b1491e24-3192-4704-8259-405278e4b98d
    uid: 9c9011ef-256b-4df9-a7e6-529bce76e9f4
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/chat:1.4
      name: chat
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeName: a100-3
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:45:52Z"
    labels:
      app: translate
    name: translate-pgwwgbb86-2fv6g
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: translate-pgwwgbb86
      uid: 40783f0a-072a-48d2-b606-defcdfb85c0d
    uid: 31dec4f4-df2a-4b79-bc8e-80b36f0e2289
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/translate:1.4
      name: translate
      resources:
        limits:
          memory: 192Gi
          nvidia.com/gpu: "2"
        requests:
          cpu: "16"
          memory: 192Gi
          nvidia.com/gpu: "2"
    nodeName: a100-3
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T07:52:26Z"
    labels:
      app: ablation
    name: ablation-jmvk7
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: ablation
      uid: e8f6e0bd-0f97-4044-a18e-0b7bd58dcdb4
    uid: 8b5ab3ee-4265-4b31-9374-09029620bf0d
  spec:
    containers:
    - image: registry.example.com/research/ablation:1.4
      name: ablation
      resources:
        limits:
          memory: 384Gi
          nvidia.com/gpu: "4"
        requests:
          cpu: "32"
          memory: 384Gi
          nvidia.com/gpu: "4"
    nodeName: a100-3
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Succeeded
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-3f98e277-4cbd-47ad-9c90-a9587403e430,NVIDIA,9000,50:;
      hami.io/vgpu-node: t4-1
    creationTimestamp: "2025-03-10T07:59:49Z"
    labels:
      app: speech
    name: speech-6ps4x9vr9-vgwgv
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: speech-6ps4x9vr9
      uid: c6aa7d55-0101-4811-9bca-3cb72ee0289d
    uid: 70ac06ac-df70-4017-84c9-d78d82b33599
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/speech:1.4
      name: speech
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-c7a2ea20-b2f1-4c94-ae05-319acb5c7427,NVIDIA,9000,50:;
      hami.io/vgpu-node: t4-1
    creationTimestamp: "2025-03-10T08:06:06Z"
    labels:
      app: speech
    name: speech-6ps4x9vr9-cn4vv
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: speech-6ps4x9vr9
      uid: c6aa7d55-0101-4811-9bca-3cb72ee0289d
    uid: c6c80e2b-c8c6-44b2-bb84-44d18e317041
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/speech:1.4
      name: speech
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-13deef86-ab10-41d0-b646-e1f40a097c97,NVIDIA,9000,50:;
      hami.io/vgpu-node: t4-2
    creationTimestamp: "2025-03-10T08:13:12Z"
    labels:
      app: speech
    name: speech-6ps4x9vr9-7dsnz
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: speech-6ps4x9vr9
      uid: c6aa7d55-0101-4811-9bca-3cb72ee0289d
    uid: 831d03bf-9b2b-46c0-816b-ee06f92e2339
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/speech:1.4
      name: speech
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "50"
          nvidia.com/gpumem: 9k
    nodeName: t4-2
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-4cdd2055-930d-4eaf-94f4-733f3e7d1bfb,NVIDIA,6000,30:;
      hami.io/vgpu-node: t4-1
    creationTimestamp: "2025-03-10T08:20:04Z"
    labels:
      app: embed
    name: embed-w8tvk5vlw-j9sgr
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: embed-w8tvk5vlw
      uid: 12b80aed-6da7-4a87-bd9a-8079abd0d7fb
    uid: 50e40d54-712e-46b3-a471-fde41f229dd0
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/embed:1.4
      name: embed
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-57ee05cd-e009-42c7-bebf-f20686734721,NVIDIA,6000,30:;
      hami.io/vgpu-node: t4-1
    creationTimestamp: "2025-03-10T08:27:06Z"
    labels:
      app: embed
    name: embed-w8tvk5vlw-4pglg
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: embed-w8tvk5vlw
      uid: 12b80aed-6da7-4a87-bd9a-8079abd0d7fb
    uid: bf268ea0-3836-4865-b7bd-891ff7b103df
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/embed:1.4
      name: embed
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-ca02135e-92b1-43f2-8ede-0d7ac3baea9e,NVIDIA,6000,30:;
      hami.io/vgpu-node: t4-2
    creationTimestamp: "2025-03-10T08:34:35Z"
    labels:
      app: embed
    name: embed-w8tvk5vlw-rjpnd
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: embed-w8tvk5vlw
      uid: 12b80aed-6da7-4a87-bd9a-8079abd0d7fb
    uid: 5685d624-04fc-4555-9daf-106db8dee081
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/embed:1.4
      name: embed
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
    nodeName: t4-2
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-57124242-5051-41cc-917f-9acae01f5057,NVIDIA,6000,30:;
      hami.io/vgpu-node: t4-2
    creationTimestamp: "2025-03-10T08:41:17Z"
    labels:
      app: embed
    name: embed-w8tvk5vlw-kfdll
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: embed-w8tvk5vlw
      uid: 12b80aed-6da7-4a87-bd9a-8079abd0d7fb
    uid: 2e7a26e9-c76c-403f-a7e8-f9f60a227385
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/embed:1.4
      name: embed
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
    nodeName: t4-2
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      hami.io/bind-phase: success
      hami.io/vgpu-devices-allocated: GPU-3f98e277-4cbd-47ad-9c90-a9587403e430,NVIDIA,3000,20:;
      hami.io/vgpu-node: t4-1
    creationTimestamp: "2025-03-10T08:48:57Z"
    labels:
      app: ocr
    name: ocr-49lqgwvxt-5ndlc
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: ocr-49lqgwvxt
      uid: 044f1574-f037-4fc6-84d8-2a531289bafa
    uid: 6ce193c2-2eef-4279-b02e-3d8dccb1c51d
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/ocr:1.4
      name: ocr
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "20"
          nvidia.com/gpumem: 3k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "20"
          nvidia.com/gpumem: 3k
    nodeName: t4-1
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T08:55:05Z"
    labels:
      app: jupyter
    name: jupyter-0
    namespace: notebooks
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: jupyter
      uid: 110e2cb6-38ef-4aeb-9b31-ccd29bb183e1
    uid: 42b38755-cd37-480e-96ac-4191a26aa0ae
  spec:
    containers:
    - image: registry.example.com/notebooks/jupyter:1.4
      name: jupyter
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
    nodeName: l4-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:02:00Z"
    labels:
      app: jupyter
    name: jupyter-1
    namespace: notebooks
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: jupyter
      uid: 110e2cb6-38ef-4aeb-9b31-ccd29bb183e1
    uid: 742a8063-1f26-42aa-9cde-d20443b30f66
  spec:
    containers:
    - image: registry.example.com/notebooks/jupyter:1.4
      name: jupyter
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
    nodeName: l4-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:09:08Z"
    labels:
      app: jupyter
    name: jupyter-2
    namespace: notebooks
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: jupyter
      uid: 110e2cb6-38ef-4aeb-9b31-ccd29bb183e1
    uid: 9f27f52c-4492-44d2-aa59-679aed3a32a8
  spec:
    containers:
    - image: registry.example.com/notebooks/jupyter:1.4
      name: jupyter
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
    nodeName: l4-1
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:16:19Z"
    labels:
      app: gpu-tests
    name: gpu-tests-fhlch
    namespace: ci
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: gpu-tests
      uid: 4a3adf99-34b3-4f60-826e-7a4287f53ddd
    uid: a0f096da-4fde-4bec-aea7-bb6433a71568
  spec:
    containers:
    - image: registry.example.com/ci/gpu-tests:1.4
      name: gpu-tests
      resources:
        limits:
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
    nodeName: mig-1
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:23:16Z"
    labels:
      app: gpu-tests
    name: gpu-tests-sv4hl
    namespace: ci
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: gpu-tests
      uid: 4a3adf99-34b3-4f60-826e-7a4287f53ddd
    uid: fe977c56-04a6-4651-8dbd-e74758d50f1b
  spec:
    containers:
    - image: registry.example.com/ci/gpu-tests:1.4
      name: gpu-tests
      resources:
        limits:
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
    nodeName: mig-1
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:30:42Z"
    labels:
      app: pretrain
    name: pretrain-vwjvt
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: pretrain
      uid: a81100a1-6ea3-40a1-a66d-58b5d1a4c01e
    uid: 1b35411b-7272-4b9c-af44-c0d53ee4da5a
  spec:
    containers:
    - image: registry.example.com/research/pretrain:1.4
      name: pretrain
      resources:
        limits:
          memory: 768Gi
          nvidia.com/gpu: "8"
        requests:
          cpu: "64"
          memory: 768Gi
          nvidia.com/gpu: "8"
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 1000
    priorityClassName: high
    restartPolicy: Never
    schedulerName: default-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:37:14Z"
    labels:
      app: sweep
      scheduling.x-k8s.io/pod-group: sweep
    name: sweep-tw9qv
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: sweep
      uid: e1c60aa3-d510-4b04-b2d9-0dcd57bb7d97
    uid: fb813921-3716-4c16-b00f-d7bb4ecadea2
  spec:
    containers:
    - image: registry.example.com/research/sweep:1.4
      name: sweep
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Never
    schedulerName: scheduler-plugins-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:44:53Z"
    labels:
      app: sweep
      scheduling.x-k8s.io/pod-group: sweep
    name: sweep-562gq
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: sweep
      uid: e1c60aa3-d510-4b04-b2d9-0dcd57bb7d97
    uid: 0dec6823-fb5c-4d56-98f9-2deafd4bd030
  spec:
    containers:
    - image: registry.example.com/research/sweep:1.4
      name: sweep
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Never
    schedulerName: scheduler-plugins-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:51:55Z"
    labels:
      app: sweep
      scheduling.x-k8s.io/pod-group: sweep
    name: sweep-6lrhc
    namespace: research
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: sweep
      uid: e1c60aa3-d510-4b04-b2d9-0dcd57bb7d97
    uid: 618177ff-d75d-4769-aa4c-5c6015a0cce6
  spec:
    containers:
    - image: registry.example.com/research/sweep:1.4
      name: sweep
      resources:
        limits:
          memory: 96Gi
          nvidia.com/gpu: "1"
        requests:
          cpu: "8"
          memory: 96Gi
          nvidia.com/gpu: "1"
    nodeSelector:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
    priority: 0
    restartPolicy: Never
    schedulerName: scheduler-plugins-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T09:58:15Z"
    labels:
      app: rerank
    name: rerank-zk5mcshhl-sblpn
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: rerank-zk5mcshhl
      uid: 4f3e885e-e1e4-47b7-b735-efe608d18011
    uid: 52d31e1b-8c0d-4033-bc23-25a9f8fdd208
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/rerank:1.4
      name: rerank
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "60"
          nvidia.com/gpumem: 12k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "60"
          nvidia.com/gpumem: 12k
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T10:05:52Z"
    labels:
      app: embed
    name: embed-w8tvk5vlw-v2jkv
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: embed-w8tvk5vlw
      uid: 12b80aed-6da7-4a87-bd9a-8079abd0d7fb
    uid: 43a08f06-1742-4e94-8144-702bc6b789ef
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/embed:1.4
      name: embed
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "30"
          nvidia.com/gpumem: 6k
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T10:12:48Z"
    labels:
      app: ocr
    name: ocr-49lqgwvxt-v7g45
    namespace: serving
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: ocr-49lqgwvxt
      uid: 044f1574-f037-4fc6-84d8-2a531289bafa
    uid: 63b759f5-98b8-4c66-a10c-167dc8b6eaff
  spec:
    containers:
    - env:
      - name: MODEL_STORE_TOKEN
        value: example-not-a-secret
      image: registry.example.com/serving/ocr:1.4
      name: ocr
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "20"
          nvidia.com/gpumem: 3k
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu: "1"
          nvidia.com/gpucores: "20"
          nvidia.com/gpumem: 3k
    priority: 0
    restartPolicy: Always
    schedulerName: hami-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          app: ocr
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T10:19:41Z"
    labels:
      app: jupyter
    name: jupyter-3
    namespace: notebooks
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: jupyter
      uid: 110e2cb6-38ef-4aeb-9b31-ccd29bb183e1
    uid: 9e6397d4-b962-45d3-88bf-cbcf26433798
  spec:
    containers:
    - image: registry.example.com/notebooks/jupyter:1.4
      name: jupyter
      resources:
        limits:
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/gpu.shared: "1"
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-03-10T10:26:58Z"
    labels:
      app: gpu-tests
    name: gpu-tests-5v2r6
    namespace: ci
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: gpu-tests
      uid: 4a3adf99-34b3-4f60-826e-7a4287f53ddd
    uid: 23a9a9da-816b-4332-8fed-943bb3783a7c
  spec:
    containers:
    - image: registry.example.com/ci/gpu-tests:1.4
      name: gpu-tests
      resources:
        limits:
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
        requests:
          cpu: "2"
          memory: 8Gi
          nvidia.com/mig-1g.5gb: "1"
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    schedulingGates:
    - name: fragpack/plan
    tolerations:
    - effect: NoSchedule
      key: nvidia.com/gpu
      operator: Exists
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - reason: SchedulingGated
      status: "False"
      type: PodScheduled
    phase: Pending
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata:
    name: sweep
    namespace: research
    uid: 041dcd94-cdff-4a1c-901a-914cd5be785a
  spec:
    minMember: 3
    scheduleTimeoutSeconds: 60
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: high
    uid: cc4793d7-9585-4e21-afbc-9ca9d38f8c45
  value: 1000
kind: List
metadata:
  resourceVersion: ""
