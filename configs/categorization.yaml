# Which way is the one tilted item tilted?
# Baldassi & Verghese 2002; Ma et al. 2015, eqs. 16 to 19. Try task.external_noise=8.
task:
  kind: search
  question: categorize
  gains: [1, 4]
  population: {kind: line, neurons: 21, width: 13, reach: 130}
  target: {kind: gaussian, sd: 10}
  distractor: {kind: fixed, value: 0}
  external_noise: 0
  observers: [signed_max, max_d1, max_d2, max_d3]
fit:
  precision: variable
