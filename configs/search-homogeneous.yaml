# Is there a 0° target among distractors that share one value?
# Mazyar et al. 2013; Ma et al. 2015, eq. 12.
task:
  kind: search
  gains: [8, 32]
  target: {kind: fixed, value: 0}
  distractor: {kind: von-mises, kappa: 32.8}  # as in their experiment: an SD of 5°
  homogeneous: true
  observers: [max_d, max_x]
network:
  item_layers: 1
  feedback_layers: 2  # an item is judged against the others
fit:
  precision: variable
