# Which way are the 2 tilted items of 4 tilted?
task:
  kind: search
  question: categorize
  targets: 2
  gains: [1, 4]
  population: {kind: line, neurons: 21, width: 13, reach: 130}
  target: {kind: gaussian, sd: 10}
  distractor: {kind: fixed, value: 0}
  observers: [signed_max, max_d1]
network:
  pooled_layers: 2
