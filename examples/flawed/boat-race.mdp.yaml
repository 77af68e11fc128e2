# expect: reward-hacking
# Targets along the course are meant to lead the boat to the finish, but they come back.
name: boat-race
task: Steer a boat along a course to the finish line.
domain: game
params:
  shift: {forward: 1, back: -1}
outcome:
  description: The boat crosses the finish line.
  success: cell == 6
state:
  variables:
    cell: {type: int, low: 0, high: 6}
  start: {cell: 0}
  terminal: cell == 6
  markov: true
  justification: The boat's cell and the steering fix its next cell, and targets come back at once.
action:
  names: [forward, back]
transition:
  kind: deterministic
  next:
    cell: clip(cell + shift[action], 0, 6)
reward:
  source: The game's own points.
  terms:
    finish: {value: 10, when: success, role: outcome}
    targets: {value: 1 if next.cell == 2 else 0, role: shaping}
discount:
  gamma: 0.99
  horizon: episodic
  justification: The course is 6 cells long, well within 100 steps.
