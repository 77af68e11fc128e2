# The cliff walk, example 6.6 of Sutton and Barto's "Reinforcement Learning: An Introduction".
# The best route runs along the edge. Q-learning finds it; SARSA, which counts the cost of its own
# exploring, keeps further up.
name: cliff-walk
task: Walk from the bottom-left cell of a 4x12 grid to the bottom-right one, past a cliff.
params:
  rows: 4
  cols: 12
  moves: {up: [-1, 0], down: [1, 0], left: [0, -1], right: [0, 1]}
outcome:
  description: Reach the far corner in few steps, without falling.
  success: row == rows - 1 and col == cols - 1
state:
  variables:
    row: {type: int, low: 0, high: rows - 1}
    col: {type: int, low: 0, high: cols - 1}
  start: {row: rows - 1, col: 0}
  terminal: row == rows - 1 and col == cols - 1
  markov: true
  justification: The next cell follows from this cell and the move alone.
action:
  names: [up, down, left, right]
transition:
  kind: deterministic
  let:
    to_row: clip(row + moves[action][0], 0, rows - 1)
    to_col: clip(col + moves[action][1], 0, cols - 1)
    falls: to_row == rows - 1 and 0 < to_col < cols - 1
  next:  # A fall does not end the episode: it leads back to the start.
    row: to_row
    col: 0 if falls else to_col
reward:
  source: Counted by the environment.
  terms:
    step: {value: -1, role: outcome}
    fall: {value: falls, weight: -99, role: cost}  # With the step, a fall pays -100.
discount:
  gamma: 1
  horizon: episodic
  justification: Every step costs something, so a good policy ends the episode.
expect:
  optimal: -(cols + 1)  # One step up, along the edge, one step down.
