# expect: reward-not-outcome
# The aim is solved problems, but only speed is paid, so hanging up on customers scores best.
name: fast-support-bot
task: Answer customers' questions in a support chat.
domain: llm
outcome: {description: The customer's problem is solved.}
state:
  variables:
    conversation: {type: text}
  markov: true
  justification: The whole conversation so far is the input at each turn.
action:
  variables:
    reply: {type: text}
transition: {kind: sample-only, depends_on: [conversation]}
reward:
  source: The chat's timestamps.
  terms:
    minutes_open: {range: [0, 5], typical: 1, weight: -1, role: proxy}
discount: {gamma: 0.95, horizon: episodic, justification: A chat has fewer than 20 turns.}
