name: weather
task: Dry and wet days, after a foggy start.
process: chain
state: {names: [fog, dry, wet], start: fog}
transition:
  table:
    fog: {fog: 0.5, dry: 0.5}
    dry: {dry: 0.9, wet: 0.1}
    wet: {dry: 0.5, wet: 0.5}
