# Which way did one item change?
# Ma & Huang 2009.
task:
  kind: change
  question: categorize
  gains: [1, 4]
  population: {kind: line, neurons: 23, width: 20, reach: 220}
  first: {kind: gaussian, sd: 10}
  change: {kind: gaussian, sd: 15}
  observers: [max_x]
network:
  item_layers: 3
