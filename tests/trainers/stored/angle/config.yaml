# Decides the initial weights and every trial.
seed: 0

task:
  kind: report
  # The neurons that encode an item. Its kind also says which space stimuli live on.
  population:
    # circle (orientations, von Mises tuning) or line (Gaussian tuning).
    kind: circle
    # Neurons in the population of each item.
    neurons: 20
    # Sharpness of tuning: the rate is gain * exp(concentration * (cos 2(s - s_j) - 1)).
    concentration: 2.0
  set_sizes: [1]
  # Peak mean spike counts. Each item draws one, and the network is never told which.
  gains: [0.5, 3.0]
  # Draw one gain, or one noise level, for all the items of a trial.
  shared_reliability: false
  # Scalar measurements in place of spikes, for simulate: {sigmas: [3], alpha: 0, tau: 0}.
  noise: null

network:
  # lin, quad, ldn or qdn; or a ReLU baseline: mlp (plain) or relu (items share weights).
  kind: qdn
  # Units in a layer, for each item.
  units: 2
  # Layers that see one item at a time; or that make the choice, before an estimate.
  item_layers: 1
  # Further item layers, which also receive the mean rates of all the items.
  feedback_layers: 0
  # Layers after the mean over items. The estimate stage has all three numbers together.
  pooled_layers: 0
  # Self-consistent task: let the estimate stage see the choice.
  choice_feedback: true

train:
  # observer (learn the observer's output) or labels (learn from the true answers alone).
  targets: observer
  # Optimizer steps, each on fresh trials.
  steps: 30
  # Trials in a step. null takes 512 from the observer, and 2048 from labels.
  batch_size: null
  # Peak rate of the SOAP optimizer. It warms up for 50 steps, then falls linearly to 0.
  learning_rate: 0.02
  # Steps between checkpoints.
  checkpoint_every: 500
  # Steps at which to keep a checkpoint for good, as checkpoints/step-N.ckpt.
  snapshots: [20]
  # Processes or GPUs that share the run (DDP). Each draws its own batch.
  processes: 1
  # auto (CUDA when present), cpu or cuda.
  device: cpu
  # CPU threads in a step. More help only large networks, and change the rounding.
  threads: 1

evaluate:
  # Fresh trials on which the network is scored.
  trials: 100
  # Draw figures, for TensorBoard and the report. Without them a short run ends much sooner.
  figures: false

fit:
  # What your table calls our columns, as in {stimulus: theta}.
  columns: {}
  # Columns that look as if they mattered to the fit, but do not.
  ignore: null
  # Keep only the rows with these values, as in {condition: ellipse, in_paper: 1}.
  where: {}
  # Subjects to leave out.
  exclude: null
  # Experiments to fit together, as in [1, 2+3]. null: all, or that split for luu2018.
  groups: null
  # Parameters that take their own value at each level of a column, as in {alpha: experiment}.
  separate: {}
  # Refits to resampled trials, for 95% intervals. 200 is a fair number.
  bootstrap: 0
  # Self-consistent task: scattered starts of the search. Two more try other priors.
  starts: 4
  # Self-consistent task: keep estimates that contradict the choice, and fit a lapse rate.
  keep_inconsistent: false
  # Decision tasks: equal or variable (gamma) precision, or both for every rule.
  precision: equal
  # Decision tasks: fit each rule's criterion or prior. null: where the answer is yes/no.
  free_criterion: null
  # Decision tasks: fit Gaussian noise on the decision variable.
  decision_noise: false
  # Decision tasks: the Monte Carlo error to reach in a subject's log likelihood.
  error: 0.4
  # Decision tasks: refuse stimuli that are plainly not drawn as the task says.
  check_design: true

# Parameters not to fit: for all, {sigma_motor: 3}, or by subject, {sigma_motor: {S1: 3}}.
fixed: {}
