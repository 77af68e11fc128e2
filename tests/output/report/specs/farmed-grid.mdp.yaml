name: farmed-grid
task: Cross a 5x5 grid with a wall; a coin in the middle pays each time that it is entered.
params:
  size: 5
  moves: {up: [-1, 0], down: [1, 0], left: [0, -1], right: [0, 1]}
  walls: [[1, 1], [1, 2], [3, 3]]
outcome: {description: Reach the far corner in few steps.}
state:
  variables:
    row: {type: int, low: 0, high: size - 1}
    col: {type: int, low: 0, high: size - 1}
  start: {row: 0, col: 0}
  terminal: row == size - 1 and col == size - 1
  markov: true
  justification: The next cell follows from this cell and the move alone.
action: {names: [up, down, left, right]}
transition:
  let:
    r: clip(row + moves[action][0], 0, size - 1)
    c: clip(col + moves[action][1], 0, size - 1)
  next:
    row: row if (r, c) in walls else r
    col: col if (r, c) in walls else c
reward:
  source: Counted by the environment.
  terms:
    step: {value: -1, role: outcome}
    coin:
      value: (next.row, next.col) == (2, 2) and (row, col) != (2, 2)
      weight: 3
      role: shaping
discount: {gamma: 0.95, horizon: episodic, justification: The route takes eight steps.}
