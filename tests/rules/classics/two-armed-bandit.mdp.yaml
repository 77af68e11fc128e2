outcome: {score: wins}
state:
  variables:
    pulls: {type: int, low: 0, high: 12}
    hits: {type: int, low: 0, high: 12}
  start: {pulls: 0, hits: 0}
action: {names: [known, unknown]}
transition:
  let: {wins: {bernoulli: 0.55 if action == known else (hits + 1) / (pulls + 2)}}
  next: {pulls: pulls + (action == unknown), hits: hits + (wins and action == unknown)}
reward:
  terms:
    prize: {value: wins, role: outcome}
discount: {gamma: 0.99, horizon: 12}
