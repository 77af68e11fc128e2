params:
  moves: {up: [-1, 0], down: [1, 0], left: [0, -1], right: [0, 1]}
outcome: {success: "(row, col) == (3, 11)", score: -1}
state:
  variables:
    row: {type: int, low: 0, high: 3}
    col: {type: int, low: 0, high: 11}
  start: {row: 3, col: 0}
  terminal: (row, col) == (3, 11)
action: {names: [up, down, left, right]}
transition:
  let:
    gust: {bernoulli: 0.1}
    r: clip(row + moves[action][0] + gust, 0, 3)
    c: clip(col + moves[action][1], 0, 11)
    falls: r == 3 and 0 < c < 11
  next: {row: r, col: 0 if falls else c}
reward:
  terms:
    step: {value: -1, role: outcome}
    fall: {value: falls, weight: -99, role: cost}
discount: {gamma: 1, horizon: episodic}
