# Jack's car rental, example 4.2 of Sutton and Barto's "Reinforcement Learning: An Introduction".
name: car-rental
task: Move cars overnight between two rental lots to meet the next day's random demand.
domain: operations
params:
  room: 20
outcome:
  description: Earn the most from rentals, less the cost of moving cars.
state:
  variables:
    first: {type: int, low: 0, high: room, unit: cars}
    second: {type: int, low: 0, high: room, unit: cars}
  start: {first: 0, second: 0}
  markov: true
  justification: Requests and returns are independent from day to day, so only the cars carry over.
action:
  variables:
    move: {type: int, low: -5, high: 5, description: Cars moved from the first lot to the second.}
  allowed: -second <= move <= first
transition:
  let:
    morning_1: min(first - move, room)
    morning_2: min(second + move, room)
    requests_1: {poisson: 3, max: room}
    requests_2: {poisson: 4, max: room}
    returns_1: {poisson: 3, max: room}
    returns_2: {poisson: 2, max: room}
    rented_1: min(morning_1, requests_1)
    rented_2: min(morning_2, requests_2)
  next:
    first: min(morning_1 - rented_1 + returns_1, room)
    second: min(morning_2 - rented_2 + returns_2, room)
reward:
  source: The day's takings, in dollars.
  terms:
    rentals: {value: rented_1 + rented_2, weight: 10, role: outcome}
    moving: {value: abs(move), weight: -2, role: cost}
discount:
  gamma: 0.9
  horizon: infinite
  justification: A lot empties or fills within about ten days.
expect:
  optimal: 421.414
