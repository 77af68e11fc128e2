- id: mdp-modeler
  name: mdp-modeler
  description: Check Markov Decision Process specs for faults.
  entry: mdp-modeler lint --force-exclude
  language: python
  files: \.mdp\.ya?ml$
  require_serial: true
