format: 1
status: feasible
placements:
  - {job: pretrain, machine: atlas, slots: [0, 1, 2, 3, 4, 5, 6, 7]}
  - {job: train-ranker, machine: boreas, slots: [0, 1, 2, 3]}
  - {job: train-speech-0, machine: castor, slots: [2, 3]}
  - {job: train-speech-1, machine: boreas, slots: [4, 5]}
  - {job: tune-0, machine: boreas, slots: [6]}
  - {job: tune-1, machine: boreas, slots: [7]}
  - {job: tune-2, machine: delphi, slots: [0]}
  - {job: serve-chat-0, machine: castor, slots: [0]}
  - {job: serve-chat-1, machine: castor, slots: [0]}
  - {job: serve-chat-2, machine: castor, slots: [1]}
  - {job: serve-chat-3, machine: castor, slots: [1]}
  - {job: serve-search-0, machine: electra, slots: [0]}
  - {job: serve-search-1, machine: electra, slots: [0]}
  - {job: serve-search-2, machine: electra, slots: [1]}
  - {job: notebook-0, machine: electra, slots: [0]}
  - {job: notebook-1, machine: electra, slots: [1]}
  - {job: notebook-2, machine: electra, slots: [1]}
  - {job: notebook-3, machine: delphi, slots: [1]}
  - {job: notebook-4, machine: delphi, slots: [1]}
  - {job: etl-0, machine: fornax, slots: []}
  - {job: etl-1, machine: fornax, slots: []}
unplaced: []
moves: []
evictions: []
stages: []
objective: {fragmentation: 205.0, unserved: 0.0, activation: 6.0, waiting: 0.0, lateness: 0.0, migration: 0.0, scatter: 0.0, total: 5605.0}
weights: {fragmentation: 1.0, unserved: 90.0, activation: 900.0, waiting: 0.0, lateness: 0.0, migration: 50.0, scatter: 0.0}
lower_bound: null
gap: null
found_by: best-fit
stop_reason: finished
seconds: 0.21921252300001015
history:
  - {seconds: 0.21427866099998027, total: 5605.0, lower_bound: null, found_by: best-fit}
  - {seconds: 0.21921252300001015, total: 5605.0, lower_bound: null, found_by: best-fit}
warnings: []
