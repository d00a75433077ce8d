# Did all the items change by the same amount, or none?
# Verghese & Stone 1995, in Ma et al. 2015.
task:
  kind: change
  targets: all
  shared_target: true
  gains: [1, 4]
  population: {kind: line, neurons: 23, width: 20, reach: 220}
  first: {kind: gaussian, sd: 10}
  change: {kind: gaussian, sd: 15}
  observers: [sum_d, max_x]
network:
  pooled_layers: 2
