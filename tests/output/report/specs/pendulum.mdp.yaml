name: pendulum
task: Hold a damped pendulum still in a gusty room.
outcome: {description: The pendulum stays near the vertical.}
state:
  variables:
    angle: {type: float, low: -3, high: 3, unit: rad}
    speed: {type: float, low: -2, high: 2, unit: rad/s}
  start: {angle: {uniform: [-1, 1]}, speed: 0}
  markov: true
  justification: The angle and its speed fix the motion.
action:
  variables: {torque: {type: float, low: -1, high: 1}}
transition:
  let: {gust: {normal: [0, 0.01]}}
  next:
    angle: clip(angle + 0.1 * speed, -3, 3)
    speed: clip(0.9 * speed + 0.1 * (torque - sin(angle)) + gust, -2, 2)
reward:
  source: Computed by the model.
  terms:
    tilt: {value: abs(angle), weight: -1, role: outcome}
    effort: {value: torque ** 2, weight: -0.01, role: cost}
discount: {gamma: 0.95, horizon: infinite, time_limit: 100, justification: A swing dies out in 20 steps.}
