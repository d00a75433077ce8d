# Is one item unlike the others?
# The odd value and the common one both vary from trial to trial.
task:
  kind: search
  target: {kind: uniform}
  distractor: {kind: uniform}
  homogeneous: true
  observers: [max_deviation]
network:
  item_layers: 1
  feedback_layers: 2  # an item is judged against the others
train:
  steps: 8000
