# Is there a 0° target among distractors from a set?
# Navalpakkam & Itti 2007; Ma et al. 2015, Fig. 2.
task:
  kind: search
  gains: [1, 4]
  population: {kind: line, neurons: 20, width: 6, reach: 50}
  target: {kind: fixed, value: 0}
  distractor: {kind: discrete, values: [-5, 5]}
  observers: [max_d, max_x]
