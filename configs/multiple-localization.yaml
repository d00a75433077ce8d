# Which 2 of 4 items are 0° targets?
task:
  kind: search
  question: localize
  targets: 2
  target: {kind: fixed, value: 0}
  distractor: {kind: uniform}
  observers: [max_x]
