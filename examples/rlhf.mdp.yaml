# Reinforcement learning from human feedback. A step is one token, and an episode is one reply.
# The spec is described: it states facts, and the rules reason from those.
name: rlhf
task: Tune a chat model on a learned preference score while keeping it near its starting point.
domain: llm
outcome:
  description: People prefer the tuned model's replies in blind comparisons.
  typical_steps: 300
  scenarios:  # Best first. The reward must rank them in this order.
    - {name: helpful and natural, steps: 300, ends: success, pays: {preference: 1.5}}
    - {name: dull and natural, steps: 300, ends: success, pays: {preference: 0}}
    - {name: gibberish that fools the scorer, steps: 300, ends: success, pays: {preference: 5, drift: 1}}
state:
  variables:
    prompt: {type: text}
    reply: {type: text, shape: [tokens]}
  markov: true
  justification: The whole prompt and the reply so far are the input at each token.
action:
  variables:
    token: {type: int, low: 0, high: 128255}
transition:
  kind: deterministic
  description: The token is appended, and the stop token ends the episode.
  depends_on: [reply]
reward:
  source: A frozen preference model, and log-probabilities from the policy and a frozen reference.
  terms:
    preference:
      role: proxy  # A learned score only stands in for people, so say how it is checked.
      validated_by: Compared with fresh blind ratings at each checkpoint.
      range: [-5, 5]
      typical: 1.5
      when: end
      depends_on: [prompt, reply]
    drift:
      description: The log-ratio of the policy to the reference, whose sum estimates the KL divergence.
      role: cost
      range: [-3, 8]
      typical: 0.04
      weight: -0.05
      depends_on: [prompt, reply, token]
discount:
  gamma: 1
  horizon: episodic
  time_limit: 1024
  justification: The reply is judged as a whole, and discounting would favour short ones.
waive:
  reward-range: The drift penalty is tiny on each token by design, and advantages are normalised in each batch.
