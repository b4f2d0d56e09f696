# Two machines of four GPUs, and a queue.
units: {cpu: core, memory: GiB, gpu: 0.01 GPU, time: minute}
now: 0
machines:
  - {id: node, count: 2, cpu_units: 64, memory_units: 512, gpu_slots: [100, 100, 100, 100]}
running:
  - {id: tune, machine: node-0, slots: [0, 1], gpu_units: 100, gpu_count: 2, started: -30, duration: 90}
  - {id: eval, machine: node-1, slots: [0], gpu_units: 100, started: -10, duration: 50}
jobs:
  - {id: pretrain, machine_count: 2, gpu_units: 100, gpu_count: 4, duration: 120, priority: 10}
  - {id: debug, gpu_units: 100, gpu_count: 2, duration: 60}
  - {id: sweep, count: 3, gpu_units: 100, duration: 61}
  - {id: export, gpu_units: 100, gpu_count: 4, duration: 20}
  - {id: giant, gpu_units: 100, gpu_count: 8, duration: 30}
