outcome: {success: sold, score: offer if action == accept else -0.2}
state:
  variables:
    offer: {type: int, low: 1, high: 20}
    sold: {type: bool}
  start: {offer: {integers: [1, 20]}, sold: false}
  terminal: sold
action: {names: [accept, wait]}
transition:
  next: {offer: {integers: [1, 20]}, sold: action == accept}
reward:
  terms:
    price: {value: offer, when: success, role: outcome}
    upkeep: {value: -0.2, role: cost}
discount: {gamma: 0.98, horizon: episodic, time_limit: 5}
