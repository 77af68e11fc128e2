# Clicks are easy to count, but what is wanted is that people stay. Bait gets more clicks and wears
# people out. Lint it with `--set click_weight=50` to see the clicks win.
name: recommender
task: Choose each week whether a subscriber's feed leans on substance or on bait.
domain: recommendation
params:
  click_weight: 0.2
outcome:
  description: Subscribers stay for as many weeks as possible.
  score: 1  # One for each week, whatever the reward pays.
state:
  names: [keen, jaded, gone]
  start: keen
  terminal: [gone]
  markov: true
  justification: A running average of recent visits sorts subscribers, and older visits predict nothing more.
action:
  names: [substance, bait]
transition:
  kind: stochastic
  table:
    keen:
      substance: {keen: 0.95, jaded: 0.05}
      bait: {keen: 0.7, jaded: 0.3}
    jaded:
      substance: {keen: 0.5, jaded: 0.4, gone: 0.1}
      bait: {jaded: 0.8, gone: 0.2}
reward:
  source: Billing records and the click log.
  terms:
    subscribed: {value: 1, role: outcome}
    clicks:
      role: proxy
      weight: click_weight
      table:
        keen: {substance: 0.1, bait: 0.9}
        jaded: {substance: 0.05, bait: 0.7}
discount:
  gamma: 0.99
  horizon: episodic
  justification: A well-served subscriber stays for over two years, so look about 100 weeks ahead.
policies:
  serve_well: {choose: substance}
  chase_clicks: {choose: bait}
expect:
  # The two Bellman equations, solved by Cramer's rule.
  serve_well: >-
    (0.604 * (1 + 0.1 * click_weight) + 0.0495 * (1 + 0.05 * click_weight))
    / (0.0595 * 0.604 - 0.0495 * 0.495)
