# expect: reward-range
# Landing pays 10,000 times what fuel costs on a step, so a learner will not notice the fuel.
name: lopsided-lander
task: Land a craft on a pad, using little fuel.
domain: control
outcome: {description: The craft rests on the pad., typical_steps: 150}
state:
  variables:
    pose: {type: float, shape: [3]}
    rates: {type: float, shape: [3]}
  markov: true
  justification: A rigid body's pose and rates fix its motion.
action:
  variables:
    thrust: {type: float, shape: [2], low: -1, high: 1}
transition: {kind: sample-only, depends_on: [pose, rates]}
reward:
  source: Computed by the simulator.
  terms:
    landed: {value: 10, when: success, role: outcome}
    fuel: {range: [-0.003, 0], typical: -0.001, role: cost}
discount: {gamma: 0.995, horizon: episodic, time_limit: 1000, justification: A descent takes about 150 steps.}
