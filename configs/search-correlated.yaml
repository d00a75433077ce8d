# Is there a 0° target among distractors that resemble each other?
# task.correlation runs from independent (0) to homogeneous (1).
task:
  kind: search
  gains: [1, 4]
  population: {kind: line, neurons: 21, width: 15, reach: 150}
  target: {kind: fixed, value: 0}
  distractor: {kind: gaussian, sd: 15}
  correlation: 0.67
  observers: [max_d, max_x]
network:
  item_layers: 1
  feedback_layers: 2  # an item is judged against the others
