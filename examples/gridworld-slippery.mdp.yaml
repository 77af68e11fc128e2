# The 4x4 gridworld on ice: a move sometimes veers to one side. Try `--set slip=0.4`.
name: gridworld-slippery
task: Cross a slippery 4x4 grid from the top-left cell to the bottom-right one.
params:
  size: 4
  slip: 0.1
  moves: {up: [-1, 0], down: [1, 0], left: [0, -1], right: [0, 1]}
  # Where each move goes: to its left, straight on, to its right.
  veer:
    up: [left, up, right]
    down: [right, down, left]
    left: [down, left, up]
    right: [up, right, down]
outcome:
  description: Reach the bottom-right cell in few steps.
  success: row == size - 1 and col == size - 1
state:
  variables:
    row: {type: int, low: 0, high: size - 1}
    col: {type: int, low: 0, high: size - 1}
  start: {row: 0, col: 0}
  terminal: row == size - 1 and col == size - 1
  markov: true
  justification: Slips are independent from step to step, so the cell and the move fix the odds.
action:
  names: [up, down, left, right]
transition:
  kind: stochastic
  let:
    side: {choice: {0: slip / 2, 1: 1 - slip, 2: slip / 2}}
    way: veer[action][side]
  next:
    row: clip(row + moves[way][0], 0, size - 1)
    col: clip(col + moves[way][1], 0, size - 1)
reward:
  source: Counted by the environment.
  terms:
    step: {value: -1, role: outcome}
discount:
  gamma: 0.99
  horizon: episodic
  justification: A 100-step horizon covers a route of about 7 steps many times over.
expect:
  # A random move that veers at random is still a random move, so this is the plain grid's value.
  uniform: -39.412
