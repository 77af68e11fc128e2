# expect: markov-unjustified
# The Markov claim was never thought through. Doing so would raise the question of orders in transit.
name: unjustified-warehouse
task: Order stock for one item each morning.
domain: operations
outcome: {description: Earn the most after buying and storage costs.}
state:
  variables:
    stock: {type: int, low: 0, high: 200}
  markov: true
  justification: TODO
action:
  variables:
    order: {type: int, low: 0, high: 100}
transition: {kind: stochastic, depends_on: [stock]}
reward:
  source: Till receipts and invoices, in hundreds.
  terms:
    margin: {range: [-3, 5], typical: 1, role: outcome}
discount: {gamma: 0.95, horizon: infinite, justification: Stock turns over within 20 days.}
