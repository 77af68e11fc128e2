# expect: reward-hacking
# Being near the pad pays on every step, and touching down ends the pay.
name: hovering-agent
task: Fly a drone down to its landing pad.
domain: control
params:
  climb: {down: -1, hold: 0, up: 1}
outcome:
  description: The drone lands on the pad.
  success: height == 0
state:
  variables:
    height: {type: int, low: 0, high: 8, unit: m}
  start: {height: 8}
  terminal: height == 0
  markov: true
  justification: The drone flies slowly enough to have no momentum, and gusts have no memory.
action:
  names: [down, hold, up]
transition:
  kind: stochastic
  let:
    gust: {bernoulli: 0.1}
  next:
    height: clip(height + climb[action] + gust, 0, 8)
reward:
  source: The altimeter and the pad's contact switch.
  terms:
    landed: {value: 10, when: success, role: outcome}
    closeness: {value: 1 - next.height / 8, role: shaping}
discount:
  gamma: 0.99
  horizon: episodic
  time_limit: 200
  justification: A descent takes about 10 steps.
