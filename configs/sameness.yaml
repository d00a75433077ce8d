# Are all the items the same, or scattered about a common mean?
# van den Berg, Vogel et al. 2012.
task:
  kind: sameness
  gains: [1, 4]
  population: {kind: line, neurons: 21, width: 15, reach: 150}
  mean: {kind: uniform, low: -30, high: 30}
  scatter: 10
  observers: [max_difference]
network:
  pooled_layers: 2
