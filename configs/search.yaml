# Is there a 0° target among uniform distractors?
# The benchmark of Ma et al. 2011 and Orhan & Ma 2017.
task:
  kind: search
  set_sizes: [4]
  prior: 0.5
  gains: [0.5, 3]  # drawn for each item, and hidden from the network
  population: {kind: circle, neurons: 20, concentration: 2}
  target: {kind: fixed, value: 0}
  distractor: {kind: uniform}
  observers: [max_d, max_x]
train:
  steps: null  # ppcnet chooses
fit:
  precision: variable
