outcome: {success: mile == 100}
state:
  variables:
    mile: {type: int, low: 0, high: 100}
  start: {mile: 0}
  terminal: mile == 100
action:
  variables:
    move: {type: int, low: -1, high: 1}
transition:
  next: {mile: "clip(mile + move, 0, 100)"}
reward:
  terms:
    distance: {value: next.mile - mile, role: outcome}
discount: {gamma: 0.9, horizon: episodic}
