# Did 2 of 4 items change, or none?
# Wilken & Ma 2004. task.targets takes any number up to the set size, or all.
task:
  kind: change
  targets: 2
  first: {kind: uniform}
  change: {kind: uniform}
  observers: [max_d, sum_d, sum_x]
network:
  item_layers: 3
  pooled_layers: 2
