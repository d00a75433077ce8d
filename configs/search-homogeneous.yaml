# Is there a 0° target among distractors that share one value?
# Mazyar et al. 2013; Ma et al. 2015, eq. 12.
task:
  kind: search
  target: {kind: fixed, value: 0}
  distractor: {kind: von-mises, kappa: 1}
  homogeneous: true
  observers: [max_d, max_x]
network:
  item_layers: 1
  feedback_layers: 2  # an item is judged against the others
