# The student's Markov chain, from lecture 2 of David Silver's course on reinforcement learning.
# A chain has no actions and no reward: `solve` gives its classes and the time to absorption.
name: student-chain
task: A student drifts between classes and distractions until falling asleep.
process: chain
state:
  names: [class1, class2, class3, pass, pub, facebook, sleep]
  start: class1
  terminal: [sleep]
transition:
  kind: stochastic
  table:
    class1: {class2: 0.5, facebook: 0.5}
    class2: {class3: 0.8, sleep: 0.2}
    class3: {pass: 0.6, pub: 0.4}
    pass: sleep
    pub: {class1: 0.2, class2: 0.4, class3: 0.4}
    facebook: {facebook: 0.9, class1: 0.1}
