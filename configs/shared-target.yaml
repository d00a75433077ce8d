# Do all the items share one value, or is each drawn on its own?
task:
  kind: search
  targets: all
  shared_target: true
  gains: [0.2, 1]
  target: {kind: von-mises, kappa: 1}
  distractor: {kind: uniform}
  observers: [sum_d, max_x]
network:
  pooled_layers: 2
