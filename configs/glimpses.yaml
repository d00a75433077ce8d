# Is a 0° target in any of up to eight glimpses?
# Search over time, with a posterior after every glimpse.
task:
  kind: glimpses
  gains: [0.5, 3]  # drawn for each glimpse, and hidden from the network
train:
  batch_size: 256
  gradient_limit: 1
  weight_decay: 1.0e-7  # which helps it to hold for more glimpses than it was trained on
evaluate:
  trials: 100000
