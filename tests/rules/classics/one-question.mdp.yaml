outcome: {success: [right]}
state: {names: [asked, right, wrong], start: asked, terminal: [right, wrong]}
action: {names: [think, guess]}
transition:
  table:
    asked: {think: {right: 0.9, wrong: 0.1}, guess: {right: 0.25, wrong: 0.75}}
reward:
  terms:
    mark: {value: 1, when: success, role: outcome}
discount: {gamma: 0, horizon: episodic}
