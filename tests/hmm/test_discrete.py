import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from hmmseg import HmmsegError, hmm
from hmmseg.hmm import DiscreteHmm
from hmmseg.lattice import lanes


def create_random_model(states, symbols, seed):
    rng = np.random.default_rng(seed)
    return DiscreteHmm(
        rng.dirichlet(np.ones(states)),
        rng.dirichlet(np.ones(states), states),
        rng.dirichlet(np.ones(symbols), states),
    )


def create_peer(model):
    peer = CategoricalHMM(
        len(model.start), n_features=model.emission.shape[1], init_params="", n_iter=1
    )
    peer.startprob_, peer.transmat_, peer.emissionprob_ = (
        model.start,
        model.transition,
        model.emission,
    )
    return peer


@pytest.mark.parametrize("states", [1, 2, 3, 8, 20])
@pytest.mark.parametrize("lengths", [[900], [1, 400, 2, 497]])
def test_agrees_with_hmmlearn(states, lengths):
    model = create_random_model(states, 5, seed=states)
    observations, _ = model.sample(900, seed=0)
    peer, column = create_peer(model), observations[:, None]
    assert model.forward(observations, lengths) == pytest.approx(peer.score(column, lengths))
    actual = model.forward_backward(observations, lengths)
    np.testing.assert_allclose(actual.posteriors, peer.predict_proba(column, lengths), atol=1e-9)
    path, (best, _) = model.viterbi(observations, lengths), peer.decode(column, lengths)
    assert path.log_probability == pytest.approx(best, abs=1e-8)
    # Several paths may be equally likely, so ours is scored instead of compared.
    transitions = model.transition[np.roll(path.states, 1), path.states]
    starts = np.cumsum(lengths) - lengths
    transitions[starts] = model.start[path.states[starts]]
    assert np.log(transitions * model.emission[path.states, observations]).sum() == pytest.approx(
        best
    )

    reestimated, _ = model.baum_welch(observations, lengths, rounds=1)
    peer.fit(column, lengths)
    np.testing.assert_allclose(reestimated.start, peer.startprob_, atol=1e-9)
    np.testing.assert_allclose(reestimated.transition, peer.transmat_, atol=1e-9)
    np.testing.assert_allclose(reestimated.emission, peer.emissionprob_, atol=1e-9)


def test_kernels_serve_another_emission_model():
    model = create_random_model(3, 2, seed=5)
    peer = GaussianHMM(3, init_params="")
    peer.startprob_, peer.transmat_ = model.start, model.transition
    peer.means_, peer.covars_ = np.array([[-2.0], [0.0], [3.0]]), np.ones((3, 1))
    values, _ = peer.sample(2000, random_state=0)
    logs = (
        np.log(model.start),
        np.log(model.transition),
        -((values - peer.means_.T) ** 2 + np.log(2 * np.pi)) / 2,
    )
    assert hmm.forward(*logs) == pytest.approx(peer.score(values))
    assert hmm.viterbi(*logs).states.tolist() == peer.predict(values).tolist()


def test_a_million_steps_stay_stable():
    model = create_random_model(2, 4, seed=1)
    observations, states = model.sample(1_000_000, seed=1)
    actual = model.forward_backward(observations)
    assert actual.log_likelihood == pytest.approx(
        create_peer(model).score(observations[:, None]), rel=1e-9
    )
    assert actual.posteriors[:, 1].mean() == pytest.approx(states.mean(), abs=0.005)


def test_baum_welch_never_lowers_the_likelihood():
    observations, _ = create_random_model(3, 4, seed=2).sample(500, seed=2)
    _, history = create_random_model(3, 4, seed=3).baum_welch(
        observations, rounds=40, tolerance=-np.inf
    )
    assert len(history) == 40
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0] + 1


def test_i_fish():
    # States PRP, VB, NN; symbols "I", "fish", and everything else.
    model = DiscreteHmm(
        [0.6, 0.3, 0.1],
        [[0.1, 0.7, 0.2], [1 / 3] * 3, [1 / 3] * 3],
        [[0.9, 0.1, 0], [0, 0.8, 0.2], [0, 0.9, 0.1]],
    )
    path = model.viterbi([0, 1])
    assert path.states.tolist() == [0, 1]
    assert np.exp(path.log_probability) == pytest.approx(0.3024)
    actual = model.forward_backward([0, 1])
    assert actual.transitions[0, 2] * np.exp(actual.log_likelihood) == pytest.approx(0.0972)


def test_two_coins():
    coins = DiscreteHmm([0.5, 0.5], np.eye(2), [[0.4, 0.6], [0.6, 0.4]])
    state, _ = coins.baum_welch([1] * 608 + [0] * 392, [1] * 1000)
    assert [state.start[0], *state.emission[:, 1]] == pytest.approx([0.522, 0.699, 0.508], abs=5e-4)


def test_zero_probabilities_are_exact():
    one_way = DiscreteHmm([1, 0], [[0.99, 0.01], [0, 1]], [[0.9, 0.1, 0], [0, 0.1, 0.9]])
    observations = np.array([0] * 300 + [1] * 900 + [2] * 300)
    assert one_way.forward(observations) == pytest.approx(
        create_peer(one_way).score(observations[:, None])
    )
    assert one_way.forward(observations[::-1]) == -np.inf
    with pytest.raises(HmmsegError, match="probability 0"):
        one_way.viterbi(observations[::-1])


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.forward([0, 9]),
        lambda model: model.forward([]),
        lambda model: DiscreteHmm(model.start, model.transition, model.emission, states="aa"),
        lambda model: DiscreteHmm(model.start, model.transition, model.emission, symbols="ab"),
        lambda model: DiscreteHmm({"a": 1}, model.transition, model.emission),
        lambda model: DiscreteHmm.from_mappings(
            {"a": 1}, {"a": {"a": 1}, "b": {}}, {"a": {"x": 1}}
        ),
        lambda model: model.forward([0, 1], [1]),
        lambda model: DiscreteHmm([0.5, 0.6], model.transition, model.emission),
        lambda model: hmm.forward([0, 0], np.zeros((2, 2)), np.zeros((4, 3))),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(HmmsegError):
        call(create_random_model(2, 3, seed=0))


@pytest.mark.parametrize("state_count", [1, 2, 3, 20])
@pytest.mark.parametrize("lengths", [[900], [1, 400, 2, 497]])
def test_backward_equals_the_textbook_recurrence(state_count, lengths, monkeypatch):
    monkeypatch.setattr(lanes, "_CHUNK_BYTES", 1 << 14)
    model = create_random_model(state_count, 5, seed=state_count)
    observations, _ = model.sample(900, seed=0)
    expected = np.zeros((900, state_count))
    for step in reversed(range(900)):
        if step + 1 not in np.cumsum(lengths):
            weights = np.log(model.transition * model.emission[:, observations[step + 1]])
            expected[step] = np.logaddexp.reduce(weights + expected[step + 1], axis=1)
    actual = model.backward(observations, lengths)
    np.testing.assert_allclose(actual.log_beta, expected, atol=1e-8)
    assert actual.log_likelihood == pytest.approx(model.forward(observations, lengths))


def test_backward_keeps_zero_probabilities():
    model = DiscreteHmm([1, 0], [[0.5, 0.5], [0, 1]], [[1, 0], [0, 1]])
    beta = np.exp(model.backward([0, 0, 1]).log_beta)
    np.testing.assert_allclose(beta, [[0.25, 0], [0.5, 1], [1, 1]])
    with pytest.raises(HmmsegError, match="probability 0"):
        model.backward([0, 1, 0])


def test_names_give_the_results_of_indices():
    named = DiscreteHmm.from_mappings(
        {"S": 0.4, "B": 0.6},
        {"B": {"E": 1}, "E": {"B": 0.5, "S": 0.5}, "S": {"B": 0.7, "S": 0.3}},
        {"B": {"研": 0.9, "究": 0.1}, "E": {"究": 1}, "S": {"的": 0.8, "研": 0.2}},
    )
    indexed = DiscreteHmm(
        [0.6, 0, 0.4],
        [[0, 1, 0], [0.5, 0, 0.5], [0.7, 0, 0.3]],
        [[0.9, 0.1, 0], [0, 1, 0], [0.2, 0, 0.8]],
    )
    assert named.viterbi("研究的").states.tolist() == ["B", "E", "S"]
    assert named.forward(["研", "究", "的"]) == indexed.forward([0, 1, 2])
    (symbols, states), (symbol_indices, state_indices) = (
        model.sample(50, seed=0) for model in (named, indexed)
    )
    assert states.tolist() == ["BES"[index] for index in state_indices]
    fitted, history = named.baum_welch(symbols, rounds=3)
    assert history == indexed.baum_welch(symbol_indices, rounds=3)[1]
    assert (fitted.states, fitted.symbols) == (("B", "E", "S"), ("研", "究", "的"))
    with pytest.raises(HmmsegError, match="'书' is not one of the symbols"):
        named.forward("研书")
