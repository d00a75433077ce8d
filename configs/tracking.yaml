# Track a drifting stimulus, and say how sure you are, at every step.
# The Kalman task of Orhan & Ma 2017, learned from the true stimulus alone.
task:
  kind: tracking
  steps: 25
train:
  targets: labels
  steps: 4000
  batch_size: 128
  learning_rate: 0.01
  gradient_limit: 1
evaluate:
  trials: 20000
