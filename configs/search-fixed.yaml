# Is there a 10° target among 0° distractors?
# Ma et al. 2015, eq. 9. One gain, or task.shared_reliability, gives equal reliabilities.
task:
  kind: search
  gains: [0.5, 3]
  population: {kind: line, neurons: 20, width: 10, reach: 85}
  target: {kind: fixed, value: 10}
  distractor: {kind: fixed, value: 0}
  observers: [max_d, max_x]
