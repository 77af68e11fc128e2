state:
  variables:
    age: {type: int, low: 0, high: 2}
  start: {age: 0}
action: {names: [wait, cut]}
transition:
  let: {fire: {bernoulli: 0.1}}
  next: {age: "0 if fire or action == cut else min(age + 1, 2)"}
reward:
  terms:
    income: {value: age if action == cut else 4 * (age == 2), role: outcome}
discount: {gamma: 0.9, horizon: infinite}
