# One recurrent circuit remembers, chooses, and conditions its estimate.
# The task of Luu & Stocker 2018, with a boundary that falls anywhere.
task:
  kind: self-consistent-circuit
train:
  steps: 8000
  batch_size: 128
  gradient_limit: 1
evaluate:
  trials: 50000
