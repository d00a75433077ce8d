# Is there a 0° target among von Mises distractors?
# Mazyar et al. 2013. kappa 0 is the uniform distribution.
task:
  kind: search
  gains: [1, 4]
  target: {kind: fixed, value: 0}
  distractor: {kind: von-mises, kappa: 1}
  observers: [max_d, max_x]
fit:
  precision: variable
