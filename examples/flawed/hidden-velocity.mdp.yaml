# expect: non-markov-state
# One position does not show how fast the cart is going. `memory: {frame_stack: 2}` would.
name: hidden-velocity
task: Push a cart round a ring track and stop it at the dock, seeing only its position.
domain: control
outcome:
  description: Come to rest at the dock.
  success: position == 6 and velocity == 0
state:
  variables:
    position: {type: int, low: 0, high: 11}
    velocity: {type: int, low: -2, high: 2, hidden: true}
  start: {position: 0, velocity: 0}
  terminal: position == 6 and velocity == 0
  markov: true
  justification: The encoder gives the cart's exact position.
action:
  variables:
    push: {type: int, low: -1, high: 1}
transition:
  kind: deterministic
  let:
    pushed: clip(velocity + push, -2, 2)
  next:
    position: (position + pushed) % 12
    velocity: pushed
reward:
  source: Counted by the environment.
  terms:
    time: {value: -1, role: outcome}
discount: {gamma: 0.99, horizon: episodic, justification: Docking takes about 5 steps.}
