# Which way is the odd item tilted?
# Shen & Ma 2016; Ma et al. 2015, Fig. 4.
task:
  kind: search
  question: categorize
  gains: [1, 4]
  population: {kind: line, neurons: 21, width: 11, reach: 105}
  target: {kind: gaussian, sd: 9.06}
  distractor: {kind: gaussian, sd: 9.06}
  homogeneous: true
  observers: [signed_max]
network:
  item_layers: 1
  feedback_layers: 2  # an item is judged against the others
train:
  steps: 8000
