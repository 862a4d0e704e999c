"""scikit-learn's multilayer perceptron."""

import numpy as np
from sklearn.neural_network import MLPClassifier

from riskglass.learners.training import Alternatives, Fitted, Inputs, Settings, Training
from riskglass.model.member import Member
from riskglass.model.parts import Network

_STAGES = 8
# A small table is cut into this many batches, so that an epoch takes it as far as a large one's.
_FEWEST_BATCHES = 16


def fit_mlp(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = training.inputs()
    design = inputs.scaled(training.columns)
    network = MLPClassifier(
        hidden_layer_sizes=(settings["width"],) * settings["layers"],
        alpha=settings["l2"],
        learning_rate_init=settings["learning_rate"],
        batch_size=int(np.clip(len(training) // _FEWEST_BATCHES, 2, 256)),
        # A generator, not a number: partial_fit would shuffle every epoch alike.
        random_state=np.random.RandomState(seed),
    )
    kept = np.unique(np.geomspace(1, settings["epochs"], _STAGES).round().astype(int)).tolist()
    members = []
    for epoch in range(1, settings["epochs"] + 1):
        network.partial_fit(design, training.response, training.weight, np.arange(training.classes))
        if epoch in kept:
            members.append(_export(network, inputs))
    stages = Alternatives(tuple(f"{epoch} epochs" for epoch in kept), tuple(members))
    return Fitted(
        stages,
        lambda columns: network.predict_proba(inputs.scaled(columns)),
        # Olden's connection weights: their product along each path, summed over the paths.
        lambda: inputs.by_feature(np.abs(np.linalg.multi_dot(network.coefs_)).sum(axis=1)),
    )


def _export(network: MLPClassifier, inputs: Inputs) -> Member:
    """The network as it now stands, with the scaling folded into its first layer."""
    weights = [weight.copy() for weight in network.coefs_]
    biases = [bias.copy() for bias in network.intercepts_]
    weights[0] /= inputs.spread[:, None]
    biases[0] -= inputs.centre @ weights[0]
    exported = Network(columns=inputs.columns, weights=tuple(weights), biases=tuple(biases))
    return Member(name="network", intercept=np.zeros(exported.outputs), network=exported)
