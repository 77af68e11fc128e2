outcome: {success: heat == 40}
state:
  variables:
    heat: {type: int, low: 0, high: 50}
  start: {heat: 0}
action:
  variables:
    power: {type: int, low: -1, high: 1}
transition:
  let: {draught: {bernoulli: 0.1}}
  next: {heat: "clip(heat + power - draught, 0, 50)"}
reward:
  terms:
    error: {value: -abs(heat - 40), role: outcome}
discount: {gamma: 0.9, horizon: infinite}
