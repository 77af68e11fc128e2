state:
  variables:
    x: {type: int, low: 0, high: 5}
  start: {x: 0}
action: {names: [drift, swim]}
transition:
  let: {stroke: {choice: {-1: 0.05, 0: 0.6, 1: 0.35}}}
  next: {x: "clip(x + (stroke if action == swim else -1), 0, 5)"}
reward:
  terms:
    food: {value: 0.005 * (x == 0 and action == drift) + (x == 5 and action == swim), role: outcome}
discount: {gamma: 0.95, horizon: infinite}
