state:
  variables:
    mileage: {type: int, low: 0, high: 89}
  start: {mileage: 0}
action: {names: [keep, replace]}
transition:
  let: {driven: {choice: {0: 0.35, 1: 0.64, 2: 0.01}}}
  next: {mileage: "driven if action == replace else min(mileage + driven, 89)"}
reward:
  terms:
    spend: {value: -10 if action == replace else -0.01 * mileage, role: outcome}
discount: {gamma: 0.99, horizon: infinite}
