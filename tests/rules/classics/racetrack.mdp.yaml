outcome: {success: y == 11}
state:
  variables:
    x: {type: int, low: 0, high: 11}
    y: {type: int, low: 0, high: 11}
    vx: {type: int, low: 0, high: 3}
    vy: {type: int, low: 0, high: 3}
  start: {x: 0, y: {integers: [0, 2]}, vx: 0, vy: 0}
  terminal: y == 11
action:
  variables:
    ax: {type: int, low: -1, high: 1}
    ay: {type: int, low: -1, high: 1}
transition:
  let:
    grips: {bernoulli: 0.9}
    u: clip(vx + ax * grips, 0, 3)
    v: clip(vy + ay * grips, 0, 3)
    crash: x + u > 11 or x + u < 8 and y + v > 2
  next:
    x: 0 if crash else x + u
    y: 0 if crash else min(y + v, 11)
    vx: 0 if crash else u
    vy: 0 if crash else v
reward:
  terms:
    time: {value: -1, role: outcome}
discount: {gamma: 1, horizon: episodic}
