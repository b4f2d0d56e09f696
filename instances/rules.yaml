# A running cluster with most kinds of rule. A GPU unit is a GiB of a card's memory, so no
# one share of a card, and `units` leaves it out.
format: 1
units: {cpu: core, memory: GiB}

machines:
  - &large
    id: a100-east
    count: 2 # a100-east-0 and a100-east-1
    gpu_type: A100
    cpu_units: 48
    memory_units: 384
    gpu_slots: [80, 80, 80, 80]
    labels: {rack: east}
    resources: {rdma: 2}
  - <<: *large
    id: a100-west
    count: 1
    labels: {rack: west}
  - id: l4-spot
    gpu_type: L4
    cpu_units: 32
    memory_units: 128
    gpu_slots: [24, 24]
    labels: {rack: west}
    taints: [preemptible]
  - id: l4-repair
    gpu_type: L4
    cpu_units: 32
    memory_units: 128
    gpu_slots: [24, 24]
    schedulable: false

running:
  - {id: chat, machine: a100-east-0, slots: [0], cpu_units: 4, memory_units: 32, gpu_units: 40}
  - {id: search, machine: a100-east-1, slots: [2], cpu_units: 4, memory_units: 16, gpu_units: 20, movable: true}

jobs:
  - id: worker
    count: 2
    group: training
    cpu_units: 32
    memory_units: 256
    gpu_units: 80
    gpu_count: 3
    resources: {rdma: 1}
    priority: 2
  - {id: replica, count: 3, group: api, cpu_units: 4, memory_units: 16, gpu_units: 20}
  - {id: notebook, cpu_units: 2, memory_units: 8, gpu_units: 12, gpu_type: L4, tolerations: [preemptible]}
  - {id: ingest, cpu_units: 8, memory_units: 32, selector: {rack: west}}

groups:
  - {id: training, min_placed: 2, same_label: rack} # both or neither, in one rack
  - {id: api, max_per_machine: 1}

workload_types:
  - {cpu_units: 4, memory_units: 16, gpu_units: 20, probability: 0.5}
  - {cpu_units: 8, memory_units: 64, gpu_units: 80, gpu_type: A100, probability: 0.4}
  - {cpu_units: 32, memory_units: 256, gpu_units: 80, gpu_count: 4, gpu_type: A100, probability: 0.1}

max_moves: 1
