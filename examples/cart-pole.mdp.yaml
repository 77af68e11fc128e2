# The cart and pole of Barto, Sutton and Anderson, with a continuous force. It is executable but
# not finite, so it is simulated and not solved: `mdp-modeler simulate FILE --policy steady`.
name: cart-pole
task: Push a cart along a track so that the pole hinged on it stays upright.
domain: control
params:
  gravity: 9.8
  cart_mass: 1.0
  pole_mass: 0.1
  half_length: 0.5
  most_force: 10
  tick: 0.02
outcome:
  description: Keep the pole within 12 degrees of upright, and the cart on the track, for as long as possible.
state:
  variables:  # The bounds leave room for the step that ends an episode.
    position: {type: float, low: -4.8, high: 4.8, unit: m}
    speed: {type: float, unit: m/s}
    angle: {type: float, low: -0.42, high: 0.42, unit: rad}
    spin: {type: float, unit: rad/s}
  start:
    position: {uniform: [-0.05, 0.05]}
    speed: {uniform: [-0.05, 0.05]}
    angle: {uniform: [-0.05, 0.05]}
    spin: {uniform: [-0.05, 0.05]}
  terminal: abs(position) > 2.4 or abs(angle) > 12 * pi / 180
  markov: true
  justification: Both positions and both speeds are seen, and they fix a rigid system's motion.
action:
  variables:
    push: {type: float, low: -1, high: 1, description: The share of the largest force.}
transition:
  kind: deterministic
  let:
    mass: cart_mass + pole_mass
    drive: (most_force * push + pole_mass * half_length * spin ** 2 * sin(angle)) / mass
    inertia: half_length * (4 / 3 - pole_mass * cos(angle) ** 2 / mass)
    spin_up: (gravity * sin(angle) - drive * cos(angle)) / inertia
    speed_up: drive - pole_mass * half_length * spin_up * cos(angle) / mass
  next:  # One Euler step.
    position: position + tick * speed
    speed: speed + tick * speed_up
    angle: angle + tick * spin
    spin: spin + tick * spin_up
reward:
  source: Counted by the simulator.
  terms:
    upright: {value: 1, role: outcome}  # Falling needs no penalty: it ends the pay.
discount:
  gamma: 0.99
  horizon: episodic
  time_limit: 500
  justification: A bad push topples the pole within a second; 100 steps are two seconds.
policies:
  steady:  # A linear controller that holds the pole up for the whole episode.
    choose: clip(0.1 * position + 0.3 * speed + 5 * angle + spin, -1, 1)
