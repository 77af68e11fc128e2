outcome: {success: phase == won}
state:
  variables:
    hand: {type: int, low: 4, high: 21}
    dealer: {type: int, low: 2, high: 21}
    phase: {type: enum, values: [playing, stood, won, drawn, lost]}
  start: {hand: {integers: [4, 20]}, dealer: {integers: [2, 10]}, phase: playing}
  terminal: phase in (won, drawn, lost)
action:
  names: [hit, stick]
  allowed: action == stick or phase == playing
transition:
  let:
    rank: {integers: [1, 13]}
    mine: hand + min(rank, 10) * (action == hit)
    theirs: dealer + min(rank, 10) * (action == stick)
    result: won if theirs > 21 or mine > theirs else drawn if mine == theirs else lost
  next:
    hand: min(mine, 21)
    dealer: min(theirs, 21)
    phase: lost if mine > 21 else playing if action == hit else stood if theirs < 17 else result
reward:
  terms:
    payout: {value: (next.phase == won) - (next.phase == lost), role: outcome}
discount: {gamma: 1, horizon: episodic}
