# Describes Gymnasium's MountainCar-v0; `mdp-modeler probe` holds the two against each other.
name: mountain-car
task: Rock an underpowered car out of a valley and up to the flag.
domain: control
outcome:
  description: The car reaches the flag in few steps.
  typical_steps: 110
state:
  variables:
    position: {type: float, low: -1.2, high: 0.6}
    velocity: {type: float, low: -0.07, high: 0.07}
  start:
    position: {uniform: [-0.6, -0.4]}
    velocity: 0
  terminal: position >= 0.5 and velocity >= 0
  markov: true
  justification: The slope follows from the position, so position and velocity settle the next step.
action:
  names: [push_left, coast, push_right]
transition:
  kind: deterministic
  env: MountainCar-v0
  depends_on: [position, velocity]
reward:
  source: The simulator charges for each step.
  terms:
    time: {value: -1, role: outcome}
discount:
  gamma: 0.99
  horizon: episodic
  time_limit: 200
  justification: A good run takes about 110 steps, where a third of the weight remains.
