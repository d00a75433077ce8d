# Are 3 of 6 items 0° targets, or none?
# task.targets takes any number up to the set size, or all.
task:
  kind: search
  set_sizes: [6]
  targets: 3
  target: {kind: fixed, value: 0}
  distractor: {kind: uniform}
  observers: [max_d, sum_d]
network:
  pooled_layers: 2
