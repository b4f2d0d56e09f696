format: 1
status: feasible
placements:
  - {job: pretrain-0, machine: l4x8-0, slots: [0, 1, 2, 3]}
  - {job: pretrain-1, machine: l4x8-1, slots: [0, 1, 2, 3]}
  - {job: tune-mid, machine: a-1, slots: [1, 2, 3]}
  - {job: tune-small, machine: a-0, slots: [1, 2]}
unplaced:
  - {job: tune-large, reason: quota, detail: 'wants 400 more, but quota ''vision'' holds 500 of its 500 gpu_units'}
moves: []
evictions: []
stages:
  - {rank: 2, kind: unserved, value: 0.0, lower_bound: null}
  - {rank: 1, kind: unserved, value: 400.0, lower_bound: null}
  - {rank: 0, kind: evicted, value: 0.0, lower_bound: null}
objective: {fragmentation: 255.55555555555554, unserved: 400.0, activation: 6.0, waiting: 0.0, lateness: 0.0, migration: 0.0, scatter: 0.0, total: 15157.555555555555}
weights: {fragmentation: 1.0, unserved: 13.0, activation: 1617.0, waiting: 0.0, lateness: 0.0, migration: 10.0, scatter: 0.0}
lower_bound: null
gap: null
found_by: size
stop_reason: ''
seconds: 0.40275505899990094
history: []
warnings: []
