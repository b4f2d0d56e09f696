format: 1
status: optimal
placements:
  - {job: train-0, machine: big-3, slots: [0, 1]}
  - {job: train-1, machine: big-2, slots: [0, 1]}
  - {job: train-2, machine: big-1, slots: [0, 1]}
  - {job: train-3, machine: big-0, slots: [0, 1]}
  - {job: train-4, machine: far-1, slots: [0, 1]}
  - {job: train-5, machine: far-0, slots: [0, 1]}
unplaced:
  - {job: serve, reason: excluded, detail: 'is excluded from 8 of 8 machines: 8 by selector'}
  - {job: held, reason: withheld, detail: it waits for its data}
moves:
  - {job: drifter, machine: small, slots: [0]}
evictions:
  - {job: spot, makes_room_for: [train-3]}
stages:
  - {rank: 2, kind: unserved, value: 0.0, lower_bound: 0.0}
  - {rank: 1, kind: unserved, value: 7.0, lower_bound: 7.0}
  - {rank: 0, kind: evicted, value: 11.0, lower_bound: 11.0}
objective: {fragmentation: 127.5, unserved: 17.0, activation: 14.0, waiting: 82.0, lateness: 9.0, migration: 3.0, scatter: 1.0, total: 423.5}
weights: {fragmentation: 1.0, unserved: 10.0, activation: 2.0, waiting: 0.5, lateness: 4.0, migration: 5.0, scatter: 6.0}
lower_bound: 423.5
gap: 0.0
found_by: cpsat
stop_reason: optimal
seconds: 0.6255869479999774
history:
  - {seconds: 0.24328585299997485, total: 24931.5, lower_bound: null, found_by: greedy}
  - {seconds: 0.5866980160000139, total: 24931.5, lower_bound: null, found_by: greedy}
  - {seconds: 0.589615035999941, total: 423.5, lower_bound: null, found_by: cpsat}
  - {seconds: 0.5902675999999474, total: 423.5, lower_bound: null, found_by: cpsat}
  - {seconds: 0.5997869000000264, total: 423.5, lower_bound: null, found_by: cpsat}
  - {seconds: 0.6113422079999964, total: 423.5, lower_bound: 423.4999302, found_by: cpsat}
  - {seconds: 0.6134025809999457, total: 423.5, lower_bound: 423.5, found_by: cpsat}
  - {seconds: 0.6255869479999774, total: 423.5, lower_bound: 423.5, found_by: cpsat}
warnings: []
