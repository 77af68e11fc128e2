# Tic-tac-toe, moving first against an opponent who plays at random. A fixed opponent is part of
# the transition: one step is our move and its reply.
name: tic-tac-toe
task: Get three in a row before a random opponent does.
domain: game
outcome:
  description: Win the game.
  success: result == won
state:
  variables:  # Squares by compass point: 1 is our mark, -1 the opponent's, 0 empty.
    nw: &square {type: int, low: -1, high: 1}
    n: *square
    ne: *square
    w: *square
    c: *square
    e: *square
    sw: *square
    s: *square
    se: *square
    result: {type: enum, values: [open, won, lost, drawn]}
  start: {nw: 0, n: 0, ne: 0, w: 0, c: 0, e: 0, sw: 0, s: 0, se: 0, result: open}
  terminal: result != open
  markov: true
  justification: The whole board is seen, and the opponent's reply depends on nothing else.
action:
  variables:
    square: {type: int, low: 1, high: 9, description: Numbered row by row.}
  allowed: >-
    (square, 0) in [(1, nw), (2, n), (3, ne), (4, w), (5, c), (6, e), (7, sw), (8, s), (9, se)]
transition:
  kind: stochastic
  let:
    # The board after our move.
    nw1: nw + (square == 1)
    n1: n + (square == 2)
    ne1: ne + (square == 3)
    w1: w + (square == 4)
    c1: c + (square == 5)
    e1: e + (square == 6)
    sw1: sw + (square == 7)
    s1: s + (square == 8)
    se1: se + (square == 9)
    we_win: >-
      3 in [nw1 + n1 + ne1, w1 + c1 + e1, sw1 + s1 + se1,
      nw1 + w1 + sw1, n1 + c1 + s1, ne1 + e1 + se1,
      nw1 + c1 + se1, ne1 + c1 + sw1]
    free: 9 - (abs(nw1) + abs(n1) + abs(ne1) + abs(w1) + abs(c1) + abs(e1) + abs(sw1) + abs(s1) + abs(se1))
    odds: 0 if we_win or free == 0 else 1 / free
    reply:
      choice:
        0: odds == 0  # The game is over.
        1: odds * (nw1 == 0)
        2: odds * (n1 == 0)
        3: odds * (ne1 == 0)
        4: odds * (w1 == 0)
        5: odds * (c1 == 0)
        6: odds * (e1 == 0)
        7: odds * (sw1 == 0)
        8: odds * (s1 == 0)
        9: odds * (se1 == 0)
    # The board after the reply.
    nw2: nw1 - (reply == 1)
    n2: n1 - (reply == 2)
    ne2: ne1 - (reply == 3)
    w2: w1 - (reply == 4)
    c2: c1 - (reply == 5)
    e2: e1 - (reply == 6)
    sw2: sw1 - (reply == 7)
    s2: s1 - (reply == 8)
    se2: se1 - (reply == 9)
    we_lose: >-
      -3 in [nw2 + n2 + ne2, w2 + c2 + e2, sw2 + s2 + se2,
      nw2 + w2 + sw2, n2 + c2 + s2, ne2 + e2 + se2,
      nw2 + c2 + se2, ne2 + c2 + sw2]
  next:
    nw: nw2
    n: n2
    ne: ne2
    w: w2
    c: c2
    e: e2
    sw: sw2
    s: s2
    se: se2
    result: won if we_win else lost if we_lose else drawn if free == 0 else open
reward:
  source: The rules of the game.
  terms:  # Only the result pays. A bonus for two in a row would be played for instead.
    win: {value: 1, when: success, role: outcome}
    loss: {value: next.result == lost, weight: -1, when: end, role: outcome}
discount:
  gamma: 1
  horizon: episodic
  justification: A game ends within five of our moves, and a late win is as good as an early one.
expect:
  optimal: 191/192  # Perfect play never loses, and draws once in 192 games.
  uniform: 737/1260 - 121/420  # The first player's wins, less losses, when both play at random.
