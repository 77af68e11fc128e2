state:
  variables:
    waiting: {type: int, low: 0, high: 30}
  start: {waiting: 0}
action: {names: [admit, refuse]}
transition:
  let:
    arrives: {bernoulli: 0.6}
    leaves: {bernoulli: 0.5 if waiting else 0}
    joins: arrives and action == admit and waiting < 30
  next: {waiting: waiting + joins - leaves}
reward:
  terms:
    fee: {value: joins, weight: 5, role: outcome}
    delay: {value: waiting, weight: -0.2, role: cost}
discount: {gamma: 0.99, horizon: infinite}
