format: 1
machines:
  - {id: big-0, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, price: 900, labels: {rack: r1, zone: z}, taints: [gpu], resources: {nic: 2}}
  - {id: big-1, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, price: 900, labels: {rack: r1, zone: z}, taints: [gpu], resources: {nic: 2}}
  - {id: big-2, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, price: 900, labels: {rack: r1, zone: z}, taints: [gpu], resources: {nic: 2}}
  - {id: big-3, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, activation_cost: 2.5, price: 900, labels: {rack: r1, zone: z}, taints: [gpu], resources: {nic: 2}}
  - {id: far-0, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, price: 900, labels: {rack: r2, zone: z}, resources: {nic: 2}}
  - {id: far-1, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100], gpu_type: A100, price: 900, labels: {rack: r2, zone: z}, resources: {nic: 2}}
  - {id: old, cpu_units: 16, memory_units: 64, gpu_slots: [50, 100], gpu_type: T4, schedulable: false, origin: {asset: '0042'}}
  - {id: small, cpu_units: 16, memory_units: 64, gpu_slots: [100], gpu_type: T4}
jobs:
  - {id: train-0, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: train-1, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: train-2, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: train-3, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: train-4, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: train-5, cpu_units: 8, memory_units: 64, gpu_units: 100, gpu_count: 2, gpu_type: [A100, H100], priority: 2, arrival: 4, duration: 20.5, deadline: 30, resources: {nic: 1}, selector: {rack: [r1, r2]}, tolerations: [gpu], group: train, rank: 2, quotas: [research]}
  - {id: serve, cpu_units: 0, memory_units: 0, gpu_units: {A100: 25, T4: 90}, gpu_count: 1, deadline: 12, unserved_cost: 7, selector: {rack: r9}, rank: 1, preemptible: true, evict_cost: 3}
  - {id: held, cpu_units: 1, memory_units: 0, gpu_units: 0, gpu_count: 0, withheld: it waits for its data, origin: {ticket: '17'}}
running:
  - {id: drifter, machine: big-1, slots: [0], cpu_units: 1, memory_units: 2, gpu_units: 40, gpu_count: 1, duration: 50, rank: 2, quotas: [web], movable: true, move_cost: 3, started: 2}
  - {id: spot, machine: big-0, slots: [0, 1], cpu_units: 0, memory_units: 0, gpu_units: 100, gpu_count: 2, arrival: 1, quotas: [web], preemptible: true, evict_cost: 11}
  - {id: pinned, machine: old, slots: [1], cpu_units: 0, memory_units: 0, gpu_units: 10, gpu_count: 1, gpu_type: T4, priority: 3, deadline: 99, unserved_cost: 5, group: pair, withheld: it has a local disk, movable: false}
workload_types:
  - {cpu_units: 4, memory_units: 16, gpu_units: 100, gpu_count: 1, gpu_type: A100, probability: 0.5}
  - {cpu_units: 0, memory_units: 0, gpu_units: {T4: 70}, gpu_count: 1, probability: 0.25}
incompatible_types: stranded
groups:
  - {id: pair, max_per_machine: 2}
  - {id: train, min_placed: 6, max_per_machine: 1, same_label: zone, same_gpu_type: true, segment: {label: rack, size: 2}, near_labels: [rack]}
quotas:
  - {id: research, cpu_units: 100, memory_units: 1000, gpu_units: 1200, gpu_type: [A100]}
  - {id: web, disruptions: 2}
weights: {fragmentation: 1.0, unserved: 10.0, activation: 2.0, waiting: 0.5, lateness: 4.0, migration: 5.0, scatter: 6.0}
now: 10.0
next_batch: 15.0
max_moves: 1
