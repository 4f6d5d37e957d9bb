import numpy as np

from hmmseg.adagrad import AdaGrad, IndexFactorizer


def test_updates_follow_the_dense_formula():
    random = np.random.default_rng(0)
    optimizer, factorizer = AdaGrad(np.zeros((9, 2), np.float32), 0.5), IndexFactorizer(9)
    expected, accumulators = np.zeros((9, 2)), np.full((9, 2), 0.5)
    for _ in range(20):
        indices, values = random.integers(9, size=7), random.normal(size=(2, 7))
        rows, sums = factorizer.sum_by_index(indices, values)
        optimizer.apply_gradient(rows, sums.T, 0.3, l2_penalty=0.2)

        gradient = 0.2 * expected * np.isin(np.arange(9), indices)[:, None]
        np.add.at(gradient, indices, values.T)
        accumulators += gradient**2
        expected -= 0.3 * gradient / np.sqrt(accumulators)
    np.testing.assert_allclose(optimizer.weights, expected, atol=1e-5)
