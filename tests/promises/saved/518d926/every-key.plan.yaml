format: 1
status: optimal
placements:
  - {job: train-0, machine: big-0, slots: [0, 1]}
  - {job: train-1, machine: big-1, slots: [0, 1]}
unplaced:
  - {job: serve, reason: excluded, detail: 'is excluded from 3 of 3 machines: 3 by selector'}
moves: []
objective: {fragmentation: 150.0, unserved: 7.0, activation: 6.0, waiting: 29.0, lateness: 2.0, migration: 0.0, total: 254.5}
weights: {fragmentation: 1.0, unserved: 10.0, activation: 2.0, waiting: 0.5, lateness: 4.0, migration: 5.0}
lower_bound: 254.5
gap: 0.0
found_by: greedy
stop_reason: optimal
seconds: 1.9276432699998622
history:
  - {seconds: 0.09509696700001768, total: 254.5, lower_bound: null, found_by: greedy}
  - {seconds: 1.9121747429999232, total: 254.5, lower_bound: 149.4999402, found_by: greedy}
  - {seconds: 1.923592525999993, total: 254.5, lower_bound: 177.499929, found_by: greedy}
  - {seconds: 1.9275252239999645, total: 254.5, lower_bound: 254.5, found_by: greedy}
  - {seconds: 1.9276432699998622, total: 254.5, lower_bound: 254.5, found_by: greedy}
warnings: []
