# Two racks of two machines with four GPUs each. docs/fleets.md works the best plan out.
units: {cpu: core, memory: GiB, gpu: 0.01 GPU}
machines:
  - {id: a, count: 2, gpu_slots: [100, 100, 100, 100], cpu_units: 64, memory_units: 256, labels: {rack: a}}
  - {id: b, count: 2, gpu_slots: [100, 100, 100, 100], cpu_units: 64, memory_units: 256, labels: {rack: b}}
running:
  - {id: sweep, machine: a-0, slots: [0], gpu_units: 100, preemptible: true}
  - {id: notebook, machine: a-1, slots: [0], gpu_units: 100, preemptible: true}
  - {id: serve, machine: b-0, slots: [0, 1], gpu_units: 100, gpu_count: 2, rank: 2}
  - {id: backfill, machine: b-1, slots: [0, 1], gpu_units: 100, gpu_count: 2, preemptible: true}
jobs:
  - {id: pretrain, rank: 2, gpu_units: 100, gpu_count: 4, machine_count: 2, same_label: rack}
  - {id: tune-large, rank: 1, gpu_units: 100, gpu_count: 4, quotas: [vision]}
  - {id: tune-mid, rank: 1, gpu_units: 100, gpu_count: 3, quotas: [vision]}
  - {id: tune-small, rank: 1, gpu_units: 100, gpu_count: 2, quotas: [vision]}
quotas:
  - {id: vision, gpu_units: 500}
