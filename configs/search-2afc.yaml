# Which of two arrays held the 0° target?
# Palmer, Ames & Lindsey 1993, with uniform distractors.
task:
  kind: search
  question: 2afc
  target: {kind: fixed, value: 0}
  distractor: {kind: uniform}
  observers: [max_d]
