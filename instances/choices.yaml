# Two jobs and a service all want the three H100s, and two of them could do with other cards.
units: {cpu: core, memory: GiB, gpu: 0.01 GPU}
machines:
  - {id: h100, gpu_type: H100, gpu_slots: [100, 100, 100], cpu_units: 32, memory_units: 256, labels: {zone: east}}
  - {id: a100, gpu_type: A100, gpu_slots: [100, 100], cpu_units: 32, memory_units: 256, labels: {zone: east}}
  - {id: l4, gpu_type: L4, gpu_slots: [100, 100], cpu_units: 32, memory_units: 256, labels: {zone: west}}
jobs:
  - id: tune
    gpu_units: 100
    shapes:
      - {gpu_type: H100}
      - {gpu_type: A100, gpu_count: 2, cost: 1}
  - {id: train, gpu_type: H100, gpu_units: 100, gpu_count: 2}
services:
  - id: chat
    demand: 100
    survive: zone
    gpu_units: 100
    shapes:
      - {gpu_type: H100, throughput: 100}
      - {gpu_type: L4, throughput: 50}
