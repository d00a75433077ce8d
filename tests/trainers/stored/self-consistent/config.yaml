# Decides the initial weights and every trial.
seed: 0

task:
  # search, change, sameness, self-consistent, or a task of your own.
  kind: self-consistent
  # The sensory neurons.
  population:
    # circle (orientations, von Mises tuning) or line (Gaussian tuning).
    kind: line
    # Neurons in the population of each item.
    neurons: 41
    # Standard deviation of a tuning curve, in degrees.
    width: 30.0
    # Preferred values lie evenly within +-reach degrees, well past every stimulus.
    reach: 240.0
  # Sensory noise in degrees, which sets the gain. Each trial draws one.
  sigma_sensory: [3.66, 5.5, 9.24]
  # Standard deviation in degrees of the shift in memory.
  sigma_memory: 5.35
  # The prior is flat within this many degrees of the boundary.
  alpha: 35.45
  # The prior falls to zero over this many more degrees.
  beta: 7.46
  # How it falls: raised-cosine (the authors' program) or quarter-cosine (their text).
  taper: raised-cosine
  # The true side is given in place of a choice (Experiment 3).
  category_given: false
  # Noise in degrees in the memory of a boundary that is hidden for the estimate. 0: shown.
  sigma_boundary: 0.0
  # Degrees by which the boundary moves before the estimate. Each trial draws one.
  boundary_shifts: [0.0]
  # Degrees from the boundary; each trial draws one. null draws from the prior.
  stimuli: null
  # Noise in degrees in the reports of simulate. The authors' example has 3.6.
  sigma_motor: 0.0
  # How often simulate reports the wrong choice, or misremembers a given category.
  lapse: 0.0
  # Points at which the network gives its posterior, evenly over the prior.
  bins: 4
  # What observers get in simulate: the paper's measurements, or spikes as in evaluate.
  observer_input: measurements

network:
  # lin, quad, ldn or qdn; or a ReLU baseline: mlp (plain) or relu (items share weights).
  kind: qdn
  # Units in a layer, for each item.
  units: 3
  # Layers that see one item at a time; or that make the choice, before an estimate.
  item_layers: 2
  # Further item layers, which also receive the mean rates of all the items.
  feedback_layers: 0
  # Layers after the mean over items. The estimate stage has all three numbers together.
  pooled_layers: 1
  # Self-consistent task: let the estimate stage see the choice.
  choice_feedback: true

train:
  # observer (learn the observer's output) or labels (learn from the true answers alone).
  targets: observer
  # Optimizer steps, each on fresh trials.
  steps: 100
  # Trials in a step. null takes 512 from the observer, and 2048 from labels.
  batch_size: null
  # Peak rate of the SOAP optimizer. It warms up for 50 steps, then falls linearly to 0.
  learning_rate: 0.01
  # Steps between checkpoints.
  checkpoint_every: 500
  # Steps at which to keep a checkpoint for good, as checkpoints/step-N.ckpt.
  snapshots: null
  # Processes or GPUs that share the run (DDP). Each draws its own batch.
  processes: 1
  # auto (CUDA when present), cpu or cuda.
  device: auto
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
