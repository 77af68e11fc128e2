# expect: undiscounted-infinite-horizon
# The task never ends, so with gamma 1 every policy's return is minus infinity.
name: undiscounted-thermostat
task: Keep a room at its set temperature, day after day.
domain: control
outcome: {description: The room stays close to the set temperature.}
state:
  variables:
    room: {type: float, unit: °C}
    radiator: {type: float, unit: °C}
    outside: {type: float, unit: °C}
  markov: true
  justification: Heat is stored only in the room and the radiator, and the weather drifts slowly.
action:
  variables:
    valve: {type: float, low: 0, high: 1}
transition: {kind: sample-only, depends_on: [room, radiator, outside]}
reward:
  source: The room's thermometer, read every ten minutes.
  terms:
    discomfort: {range: [-5, 0], typical: -0.5, role: outcome}
discount: {gamma: 1, horizon: infinite, justification: Comfort tomorrow matters as much as today.}
