format: 1
machines:
  - {id: big-0, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, labels: {rack: r1}, taints: [gpu], resources: {nic: 2}}
  - {id: big-1, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, labels: {rack: r1}, taints: [gpu], resources: {nic: 2}}
  - {id: old, cpu_units: 16, memory_units: 64, gpu_slots: [50, 100], gpu_type: T4, schedulable: false}
jobs:
  - {id: train-0, cpu_units: 8, memory_units: 64, gpu_units: 50, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: gang}
  - {id: train-1, cpu_units: 8, memory_units: 64, gpu_units: 50, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: gang}
  - {id: serve, cpu_units: 0, memory_units: 0, gpu_units: {A100: 25, T4: 90}, gpu_count: 1, unserved_cost: 7, selector: {rack: r9}}
running:
  - {id: drifter, machine: old, slots: [0], cpu_units: 1, memory_units: 2, gpu_units: 40, gpu_count: 1, tolerations: [gpu], movable: true, move_cost: 3}
  - {id: pinned, machine: big-0, slots: [1], cpu_units: 0, memory_units: 0, gpu_units: 10, gpu_count: 1, gpu_type: A100, movable: false}
workload_types:
  - {cpu_units: 4, memory_units: 16, gpu_units: 100, gpu_count: 1, gpu_type: A100, probability: 0.5}
incompatible_types: stranded
groups:
  - {id: gang, min_placed: 2, max_per_machine: 1, same_label: rack}
weights: {fragmentation: 1.0, unserved: 10.0, activation: 2.0, waiting: 0.5, lateness: 4.0, migration: 5.0}
now: 10.0
next_batch: 15.0
max_moves: 1
