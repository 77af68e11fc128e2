params:
  moves: {south: [1, 0], north: [-1, 0], east: [0, 1], west: [0, -1], pickup: [0, 0], dropoff: [0, 0]}
  stands: [[0, 0], [0, 4], [4, 0], [4, 3]]
  walls: [[0, 1], [1, 1], [3, 0], [4, 0], [3, 2], [4, 2]]
outcome: {success: rider == goal}
state:
  variables:
    row: {type: int, low: 0, high: 4}
    col: {type: int, low: 0, high: 4}
    rider: {type: int, low: 0, high: 4}
    goal: {type: int, low: 0, high: 3}
  start: rider < 4 and rider != goal
  terminal: rider == goal
action: {names: [south, north, east, west, pickup, dropoff]}
transition:
  let:
    blocked: action == east and (row, col) in walls or action == west and (row, col - 1) in walls
    boards: action == pickup and rider < 4 and (row, col) == stands[rider]
    arrives: action == dropoff and rider == 4 and (row, col) == stands[goal]
  next:
    row: clip(row + moves[action][0], 0, 4)
    col: col if blocked else clip(col + moves[action][1], 0, 4)
    rider: 4 if boards else goal if arrives else rider
reward:
  terms:
    fare: {value: 21, when: success, role: outcome}
    time: {value: -1, role: cost}
    fumble: {value: "action in (pickup, dropoff) and not (boards or arrives)", weight: -9, role: shaping}
discount: {gamma: 0.99, horizon: episodic, time_limit: 200}
