# One product, random demand, lost sales. With no fixed cost per order, the best policy tops the
# stock up to one level: the first at which P(demand <= level) reaches the newsvendor's ratio,
# (price - cost) / (price - gamma * cost + storage) = 0.896. Here that is 7.
name: inventory
task: Order stock each morning to meet a random daily demand.
domain: operations
params:
  room: 15
  level: 7
outcome:
  description: Make the most profit after purchases and storage.
state:
  variables:
    stock: {type: int, low: 0, high: room, unit: items}
  start: {stock: 0}
  markov: true
  justification: Demand is independent from day to day, and orders arrive at once, so none is in transit.
action:
  variables:
    order: {type: int, low: 0, high: room, unit: items}
  allowed: stock + order <= room
transition:
  kind: stochastic
  let:
    demand: {poisson: 4, max: room}
    sold: min(stock + order, demand)
  next:
    stock: stock + order - sold
reward:
  source: The day's accounts, in dollars.
  terms:  # A value counts items, and its weight is the price of one.
    sales: {value: sold, weight: 5, role: outcome}
    purchases: {value: order, weight: -2, role: cost}
    storage: {value: next.stock, weight: -0.25, role: cost}
discount:
  gamma: 0.95
  horizon: infinite
  justification: Stock turns over in two days, well inside a 20-day horizon.
policies:
  top_up: {choose: "max(level - stock, 0)"}
expect:
  # 3.08476 items are left on an average evening, and each saves a purchase the next day.
  optimal: (5 * (7 - 3.08476) - 2 * 7 + (0.95 * 2 - 0.25) * 3.08476) / (1 - 0.95)
  top_up: 213.321
