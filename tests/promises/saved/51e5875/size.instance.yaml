format: 1
machines:
  - {id: a-0, cpu_units: 64, memory_units: 256, gpu_slots: [100, 100, 100, 100], labels: {rack: a}}
  - {id: a-1, cpu_units: 64, memory_units: 256, gpu_slots: [100, 100, 100, 100], labels: {rack: a}}
  - {id: b-0, cpu_units: 64, memory_units: 256, gpu_slots: [100, 100, 100, 100], labels: {rack: b}}
  - {id: b-1, cpu_units: 64, memory_units: 256, gpu_slots: [100, 100, 100, 100], labels: {rack: b}}
  - {id: l4x8-0, cpu_units: 96, memory_units: 512, gpu_slots: [100, 100, 100, 100, 100, 100, 100, 100], gpu_type: L4, price: 38000, labels: {rack: new-l4x8-0}}
  - {id: l4x8-1, cpu_units: 96, memory_units: 512, gpu_slots: [100, 100, 100, 100, 100, 100, 100, 100], gpu_type: L4, price: 38000, labels: {rack: new-l4x8-0}}
jobs:
  - {id: pretrain-0, cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 4, group: pretrain, rank: 2}
  - {id: pretrain-1, cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 4, group: pretrain, rank: 2}
  - {id: tune-large, cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 4, rank: 1, quotas: [vision]}
  - {id: tune-mid, cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 3, rank: 1, quotas: [vision]}
  - {id: tune-small, cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 2, rank: 1, quotas: [vision]}
running:
  - {id: sweep, machine: a-0, slots: [0], cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 1, preemptible: true}
  - {id: notebook, machine: a-1, slots: [0], cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 1, preemptible: true}
  - {id: serve, machine: b-0, slots: [0, 1], cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 2, rank: 2}
  - {id: backfill, machine: b-1, slots: [0, 1], cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 2, preemptible: true}
groups:
  - {id: pretrain, min_placed: 2, max_per_machine: 1, same_label: rack, same_gpu_type: true}
quotas:
  - {id: vision, gpu_units: 500}
