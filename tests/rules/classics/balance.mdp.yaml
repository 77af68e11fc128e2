state:
  variables:
    lean: {type: int, low: -4, high: 4}
  start: {lean: 0}
  terminal: abs(lean) == 4
action:
  variables:
    push: {type: int, low: -1, high: 1}
transition:
  let: {wobble: {integers: [-1, 1]}}
  next: {lean: "clip(lean + push + wobble, -4, 4)"}
reward:
  terms:
    upright: {value: 1, role: outcome}
discount: {gamma: 0.99, horizon: episodic, time_limit: 500}
