# Did one item change between two displays?
# Keshvari et al. 2012; Ma et al. 2015, Fig. 5.
task:
  kind: change
  first: {kind: uniform}
  change: {kind: uniform}
  observers: [max_d, max_x]
network:
  item_layers: 3
fit:
  precision: variable
