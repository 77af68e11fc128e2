# expect: failure-pays
# Every step costs, and the stairwell beside the start ends the episode for free.
name: quitting-agent
task: Drive a delivery robot down a corridor to the mail room, away from the stairwell.
domain: control
params:
  shift: {forward: 1, back: -1}
outcome:
  description: The robot arrives in the mail room.
  success: position == 12
state:
  variables:
    position: {type: int, low: 0, high: 12, unit: m}
  start: {position: 2}
  terminal: position in (0, 12)
  markov: true
  justification: The corridor is empty, so the position and the move fix what comes next.
action:
  names: [forward, back]
transition:
  kind: deterministic
  next:
    position: position + shift[action]
reward:
  source: Odometry and the mail room's door sensor.
  terms:
    delivered: {value: 5, when: success, role: outcome}
    battery: {value: -1, role: cost}
discount:
  gamma: 0.99
  horizon: episodic
  justification: The trip takes 10 steps, well within 100.
