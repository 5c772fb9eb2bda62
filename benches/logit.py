"""Fits a conditional logit: the weights by which one of several candidates is chosen."""

from collections.abc import Callable, Sequence

import numpy as np

# A candidate's features, and whether it is right. One with no features stands for "none of these".
Choice = tuple[dict[str, float], bool]


def fit(
    cases: Sequence[Sequence[Choice]],
    counts: Sequence[float],
    penalty: Callable[[str], float],
    sign: Callable[[str], int],
) -> dict[str, float]:
    """Each case needs a right candidate, and any of them will do. A feature whose weight comes out
    against its `sign` is dropped. `counts` says how much each case counts."""
    names = sorted({name for case in cases for features, _ in case for name in features})
    shape = (len(cases), max(map(len, cases)))
    values, is_there, right = np.zeros((*shape, len(names))), np.zeros(shape), np.zeros(shape)
    for row, case in enumerate(cases):
        for place, (features, is_right) in enumerate(case):
            values[row, place] = [features.get(name, 0) for name in names]
            is_there[row, place], right[row, place] = 1, is_right
    penalties, signs = np.array([penalty(it) for it in names]), np.array([sign(it) for it in names])
    weights, shares = np.zeros(len(names)), np.array(counts)
    # Newton's method, in half steps.
    for step in range(90):
        if step % 10 == 9:
            penalties[weights * signs < -0.001] = 1e9
        odds = np.exp(np.clip(values @ weights, -50, 50)) * is_there
        chances = odds / odds.sum(1, keepdims=True)
        wanted = odds * right / (odds * right).sum(1, keepdims=True)
        slope = np.einsum("r,rp,rpn->n", shares, wanted - chances, values) - penalties * weights
        centred = values - np.einsum("rp,rpn->rn", chances, values)[:, None]
        scaled = (centred * np.sqrt(chances * shares[:, None])[..., None]).reshape(-1, len(names))
        weights += 0.5 * np.linalg.solve(scaled.T @ scaled + np.diag(penalties), slope)
    return dict(zip(names, (weights.round(2) + 0).tolist(), strict=True))
