# Which item changed?
# van den Berg, Shin et al. 2012.
task:
  kind: change
  question: localize
  first: {kind: uniform}
  change: {kind: uniform}
  observers: [max_x]
network:
  item_layers: 3
fit:
  precision: variable
