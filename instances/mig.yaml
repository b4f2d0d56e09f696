# Two small instances block the only start of a 4g on both cards. docs/mig.md works it out.
units: {cpu: core, memory: GiB, gpu: 0.001 GPU}
machines:
  - {id: node, geometry: A100-80GB, gpu_slots: [1000, 1000], cpu_units: 32, memory_units: 256}
running:
  - {id: embed, machine: node, profile: 1g.10gb, slots: [0], starts: [2]}
  - {id: rerank, machine: node, profile: 1g.10gb, slots: [1], starts: [0]}
jobs:
  - {id: chat, profile: 4g.40gb}
  - {id: speech, profile: 3g.40gb}
