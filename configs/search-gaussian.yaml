# Is there a 0° target among Gaussian distractors?
# Vincent et al. 2009; Ma et al. 2015, eq. 11.
task:
  kind: search
  gains: [3, 12]
  population: {kind: line, neurons: 28, width: 12, reach: 160}
  target: {kind: fixed, value: 0}
  distractor: {kind: gaussian, sd: 20}
  observers: [max_d, max_x]
