# Did the one item in the test display change?
# task.probes is the size of the test display: try 2.
task:
  kind: change
  probes: 1
  first: {kind: uniform}
  change: {kind: uniform}
  observers: [max_x]
network:
  item_layers: 3
