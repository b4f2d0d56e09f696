# Two teams are each guaranteed half of 16 GPUs. docs/fleets.md works the best plan out.
units: {cpu: core, memory: GiB, gpu: 0.01 GPU}
machines:
  - {id: a, count: 2, gpu_slots: [100, 100, 100, 100], cpu_units: 64, memory_units: 256, labels: {rack: a}}
  - {id: b, count: 2, gpu_slots: [100, 100, 100, 100], cpu_units: 64, memory_units: 256, labels: {rack: b}}
quotas:
  - {id: vision, guarantee: 800}
  - {id: speech, guarantee: 800}
running:
  - {id: probe, machine: a-0, slots: [0], gpu_units: 100, quotas: [speech], preemptible: true}
  - {id: decode, machine: a-1, slots: [0, 1, 2, 3], gpu_units: 100, gpu_count: 4, quotas: [speech], preemptible: true}
  - {id: align, machine: b-0, slots: [0, 1, 2], gpu_units: 100, gpu_count: 3, quotas: [speech], preemptible: true}
  - {id: score, machine: b-1, slots: [0, 1, 2], gpu_units: 100, gpu_count: 3, quotas: [speech], preemptible: true}
jobs:
  - {id: guest, rank: 5, gpu_units: 100, gpu_count: 2}
  - {id: pretrain, gpu_units: 100, gpu_count: 4, machine_count: 2, same_label: rack, quotas: [vision]}
