# What a team wants to run, and the two machines that it owns.
format: 1
units: {cpu: millicore, memory: MiB, gpu: 0.001 GPU}

machines:
  - {id: old, count: 2, gpu_type: L4, cpu_units: 32000, memory_units: 131072, gpu_slots: [1000, 1000]}

jobs:
  - {id: chat, count: 14, cpu_units: 6000, memory_units: 24576, gpu_units: 1000, group: chat}
  - {id: embed, count: 12, cpu_units: 4000, memory_units: 8192, gpu_units: 300}
  - {id: etl, count: 5, cpu_units: 24000, memory_units: 163840}
  - {id: tune, count: 2, cpu_units: 16000, memory_units: 131072, gpu_units: 1000, gpu_count: 2, gpu_type: H100}
  - id: train
    machine_count: 2
    same_label: rack
    cpu_units: 64000
    memory_units: 786432
    gpu_units: 1000
    gpu_count: 8
    gpu_type: H100

groups:
  - {id: chat, max_per_machine: 4}
