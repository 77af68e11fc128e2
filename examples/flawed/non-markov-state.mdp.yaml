# expect: non-markov-state
# One picture does not show where the ball is heading. `memory: {frame_stack: 4}` would.
name: single-frame-pong
task: Play table tennis from one screen picture at a time.
domain: game
outcome: {description: Win more rallies than the opponent.}
state:
  variables:
    screen: {type: int, shape: [84, 84], low: 0, high: 255}
  markov: true
  justification: The ball and both paddles are on the screen.
action:
  names: [stay, up, down]
transition: {kind: sample-only, depends_on: [screen, ball_velocity]}
reward:
  source: The change in the score on screen.
  terms:
    points: {range: [-1, 1], typical: 0.03, role: outcome}
discount: {gamma: 0.99, horizon: episodic, justification: A rally lasts under 100 steps.}
