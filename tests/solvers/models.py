"""Small models, and slow but plain ways to solve them that share nothing with the solvers."""

from itertools import product

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from mdp_modeler.solvers.dynamics import Dynamics


def table(*states):
    """Each state is a list of actions, each (reward, next state or {next state: probability})."""
    actions = [action for state in states for action in state]
    rows = np.zeros((len(actions), len(states)))
    for row, (_, outcomes) in zip(rows, actions, strict=True):
        for state, chance in (outcomes if isinstance(outcomes, dict) else {outcomes: 1}).items():
            row[state] += chance
    dynamics = Dynamics(csr_array(rows), np.cumsum([0, *map(len, states)]))
    return dynamics, np.array([reward for reward, _ in actions], dtype=float)


def random_model(seed, states=5, pays=(-2, -1, 0, 0, 1), terminals=1, actions=3):
    """Few reward values and few successors, so that ties, free loops and traps are common."""
    random = np.random.default_rng(seed)

    def action():
        following = random.choice(states + terminals, random.choice([1, 1, 2, 3]), replace=False)
        odds = random.integers(1, 4, len(following))
        return random.choice(pays), dict(zip(following, odds / odds.sum(), strict=True))

    acting = [[action() for _ in range(random.integers(1, actions + 1))] for _ in range(states)]
    return table(*acting, *[[]] * terminals)


def policies(dynamics):
    bounds = zip(dynamics.first_pair, dynamics.first_pair[1:], strict=False)
    return map(np.array, product(*(range(first, last) or [-1] for first, last in bounds)))


def weights_of(dynamics, policy):
    return dynamics.pairs_of(policy).astype(float)


def uniform(dynamics):
    return 1 / dynamics.action_counts[dynamics.pair_state]


def dense_chain(dynamics, rewards, weights):
    """The transition matrix and rewards under a policy, with terminal states absorbing."""
    mixing = (dynamics.pair_state == np.arange(dynamics.state_count)[:, None]) * weights
    moves = mixing @ dynamics.transitions.toarray()
    return moves + np.diag(moves.sum(axis=1) == 0), mixing @ rewards


def limiting(moves):
    """The long-run average of the powers of a transition matrix."""
    power = (moves + np.eye(len(moves))) / 2
    for _ in range(40):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return np.where(power > 1e-13, power, 0.0)


def total_reward(dynamics, rewards, weights):
    """By state: the total reward, or +-inf, or NaN if it ends in a loop whose rewards cancel."""
    moves, paid = dense_chain(dynamics, rewards, weights)
    limit = limiting(moves)
    recurrent, gain = limit.diagonal() > 0, limit @ paid
    values = np.linalg.solve(np.eye(len(paid)) - moves + limit, paid)
    values[limit @ np.abs(paid) > 0] = np.nan
    values[limit @ (recurrent & (gain < -1e-9)) > 0] = -np.inf
    values[limit @ (recurrent & (gain > 1e-9)) > 0] = np.inf
    return values


def linear_programme(dynamics, rewards, gamma):
    """The least v with v >= r + gamma P v."""
    own = csr_array(np.eye(dynamics.state_count)[dynamics.pair_state])
    bounds = [(0, 0) if terminal else (None, None) for terminal in dynamics.terminal]
    ones = np.ones(dynamics.state_count)
    return linprog(ones, gamma * dynamics.transitions - own, -rewards, bounds=bounds).x


def from_outcomes(following, chances, terminal):
    """`following` is by state, action and outcome; `chances` broadcasts to it."""
    states, actions, outcomes = following.shape
    rows = np.repeat(np.arange(states * actions), outcomes)
    chances = np.broadcast_to(chances, following.shape).ravel()
    moves = csr_array((chances, (rows, following.ravel())), shape=(states * actions, states))
    moves.eliminate_zeros()
    dynamics = Dynamics(moves, actions * np.arange(states + 1))
    return dynamics.restricted(~np.repeat(terminal, actions))


def grid(side, slip=0.1, pits=0.0):
    """The goal is the last cell; pits are terminal too."""
    rows, columns = np.divmod(np.arange(side * side), side)
    moved = [
        np.clip(rows + down, 0, side - 1) * side + np.clip(columns + right, 0, side - 1)
        for down, right in [(-1, 0), (0, 1), (1, 0), (0, -1)]
    ]
    following = np.stack(moved, axis=1)[:, (np.arange(4)[:, None] + [0, 1, -1]) % 4]
    terminal = np.random.default_rng(0).random(side * side) < pits
    terminal[[0, -1]] = False, True
    return from_outcomes(following, [1 - slip, slip / 2, slip / 2], terminal)


def line(states, moves, chances, ends=()):
    """Each action has some relative moves with their chances."""
    places = np.arange(states)
    following = np.clip(places[:, None, None] + np.array(moves), 0, states - 1)
    return from_outcomes(following, chances, np.isin(places, ends))


def scattered(states, terminals=0, actions=3):
    following = np.random.default_rng(0).integers(states, size=(states, actions, 3))
    return from_outcomes(following, [0.5, 0.3, 0.2], np.arange(states) < terminals)


def entering(dynamics, state):
    """The chance that each pair leads to a state."""
    return dynamics.transitions @ (np.arange(dynamics.state_count) == state).astype(float)


def plain_iteration(dynamics, rewards, gamma, steps):
    values = np.zeros(dynamics.state_count)
    for _ in range(steps):
        q = rewards + gamma * (dynamics.transitions @ values)
        values[dynamics.acting] = np.maximum.reduceat(q, dynamics.first_pair[dynamics.acting])
    return values
