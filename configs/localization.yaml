# Where is the 0° target?
# Ma et al. 2015, eqs. 13 to 15. Try task.location_prior=4,3,2,1.
task:
  kind: search
  question: localize
  target: {kind: fixed, value: 0}
  distractor: {kind: uniform}
  observers: [max_d, random_pick]
