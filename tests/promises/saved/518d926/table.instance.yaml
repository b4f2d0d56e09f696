format: 1
machines:
  - {id: atlas, cpu_units: 96000, memory_units: 786432, gpu_slots: [1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000], gpu_type: A100, labels: {rack: r1}}
  - {id: boreas, cpu_units: 96000, memory_units: 786432, gpu_slots: [1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000], gpu_type: A100, labels: {rack: r1}}
  - {id: castor, cpu_units: 48000, memory_units: 393216, gpu_slots: [1000, 1000, 1000, 1000], gpu_type: A100, labels: {rack: r2}}
  - {id: delphi, cpu_units: 48000, memory_units: 196608, gpu_slots: [1000, 1000, 1000, 1000], gpu_type: L4, labels: {rack: r2}}
  - {id: electra, cpu_units: 32000, memory_units: 131072, gpu_slots: [1000, 1000], gpu_type: T4, labels: {rack: r2}}
  - {id: fornax, cpu_units: 64000, memory_units: 262144, gpu_slots: [], labels: {rack: r2}}
jobs:
  - {id: pretrain, cpu_units: 80000, memory_units: 655360, gpu_units: 1000, gpu_count: 8, gpu_type: A100, priority: 3}
  - {id: train-ranker, cpu_units: 40000, memory_units: 262144, gpu_units: 1000, gpu_count: 4, gpu_type: A100, priority: 2}
  - {id: train-speech-0, cpu_units: 20000, memory_units: 131072, gpu_units: 1000, gpu_count: 2, gpu_type: A100, priority: 2}
  - {id: train-speech-1, cpu_units: 20000, memory_units: 131072, gpu_units: 1000, gpu_count: 2, gpu_type: A100, priority: 2}
  - {id: tune-0, cpu_units: 10000, memory_units: 49152, gpu_units: 1000, gpu_count: 1}
  - {id: tune-1, cpu_units: 10000, memory_units: 49152, gpu_units: 1000, gpu_count: 1}
  - {id: tune-2, cpu_units: 10000, memory_units: 49152, gpu_units: 1000, gpu_count: 1}
  - {id: serve-chat-0, cpu_units: 4000, memory_units: 24576, gpu_units: 500, gpu_count: 1, gpu_type: [A100, L4], priority: 3}
  - {id: serve-chat-1, cpu_units: 4000, memory_units: 24576, gpu_units: 500, gpu_count: 1, gpu_type: [A100, L4], priority: 3}
  - {id: serve-chat-2, cpu_units: 4000, memory_units: 24576, gpu_units: 500, gpu_count: 1, gpu_type: [A100, L4], priority: 3}
  - {id: serve-chat-3, cpu_units: 4000, memory_units: 24576, gpu_units: 500, gpu_count: 1, gpu_type: [A100, L4], priority: 3}
  - {id: serve-search-0, cpu_units: 2500, memory_units: 16384, gpu_units: 350, gpu_count: 1, priority: 2}
  - {id: serve-search-1, cpu_units: 2500, memory_units: 16384, gpu_units: 350, gpu_count: 1, priority: 2}
  - {id: serve-search-2, cpu_units: 2500, memory_units: 16384, gpu_units: 350, gpu_count: 1, priority: 2}
  - {id: notebook-0, cpu_units: 1500, memory_units: 8192, gpu_units: 250, gpu_count: 1}
  - {id: notebook-1, cpu_units: 1500, memory_units: 8192, gpu_units: 250, gpu_count: 1}
  - {id: notebook-2, cpu_units: 1500, memory_units: 8192, gpu_units: 250, gpu_count: 1}
  - {id: notebook-3, cpu_units: 1500, memory_units: 8192, gpu_units: 250, gpu_count: 1}
  - {id: notebook-4, cpu_units: 1500, memory_units: 8192, gpu_units: 250, gpu_count: 1}
  - {id: etl-0, cpu_units: 24000, memory_units: 98304, gpu_units: 0, gpu_count: 0}
  - {id: etl-1, cpu_units: 24000, memory_units: 98304, gpu_units: 0, gpu_count: 0}
