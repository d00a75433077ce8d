# Choose cw or ccw, then estimate the orientation from memory.
# Luu & Stocker 2018, with the parameter values of the authors' example.
task:
  kind: self-consistent
  sigma_sensory: [3.66, 5.5, 9.24]  # degrees; each level is a gain
  sigma_memory: 5.35
  alpha: 35.45  # the prior is flat this far from the boundary
  beta: 7.46  # and falls to zero over this much more
train:
  steps: null  # ppcnet chooses
  learning_rate: 0.01
