"""pytorch-tabnet."""

import warnings
from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from pytorch_tabnet.callbacks import Callback
from pytorch_tabnet.tab_model import TabNetClassifier
from pytorch_tabnet.tab_network import GBN

from riskglass.core.records import Floats
from riskglass.learners.training import (
    Alternatives,
    Fitted,
    Inputs,
    Settings,
    Training,
)
from riskglass.model.member import Member
from riskglass.model.tabnet import DecisionStep, Dense, TabNet
from riskglass.outcomes.links import Link

_STAGES = 8
# The library drops a last, short batch: with its default of 1,024 a small table teaches nothing.
_FEWEST_BATCHES = 8
_BATCH_SIZES = (32, 1024)


def fit_tabnet(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = _varying(training)
    kept = np.unique(np.geomspace(1, settings["epochs"], _STAGES).round().astype(int)).tolist()
    labels = tuple(f"{epoch} epochs" for epoch in kept)
    if not len(inputs.columns):
        flat = Member(name="tabnet", intercept=training.prior)
        return Fitted(
            Alternatives(labels, (flat,) * len(kept)),
            lambda columns: training.class_risks(flat.score(columns)),
        )
    classifier, members = _train(training, inputs, settings, seed, kept)
    stages = Alternatives(labels, tuple(members))
    return Fitted(
        stages,
        lambda columns: classifier.predict_proba(inputs.scaled(columns)),
        lambda: inputs.by_feature(classifier.explain(inputs.scaled(training.columns))[0].sum(0)),
    )


def _varying(training: Training) -> Inputs:
    """Without constant columns, which batch normalisation would divide by almost zero."""
    inputs = training.inputs()
    varies = np.ptp(inputs.plain(training.columns), axis=0) > 0
    return Inputs(*(array[varies] for array in astuple(inputs)))


def _train(
    training: Training, inputs: Inputs, settings: Settings, seed: int, kept: list[int]
) -> tuple[Any, list[Member]]:
    design = inputs.scaled(training.columns)
    batch = min(int(np.clip(len(training) // _FEWEST_BATCHES, *_BATCH_SIZES)), len(training))
    members: list[Member] = []

    class Keep(Callback):  # type: ignore[misc]
        def on_epoch_end(self, epoch: int, logs: object = None) -> None:
            if epoch + 1 in kept:
                _settle(self.trainer.network, design)
                members.append(_export(self.trainer.network.tabnet, inputs, training.kind.link))

    # The library seeds torch's global generator, which may be the caller's too.
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No early stopping")
        classifier = TabNetClassifier(
            n_d=settings["width"],
            n_a=settings["width"],
            n_steps=settings["steps"],
            gamma=settings["relaxation"],
            lambda_sparse=settings["sparsity"],
            optimizer_params={"lr": settings["learning_rate"]},
            seed=seed,
            device_name="cpu",
            verbose=0,
        )
        classifier.fit(
            design,
            training.response,
            max_epochs=settings["epochs"],
            batch_size=batch,
            callbacks=[Keep()],
            compute_importance=False,
        )
    return classifier, members


def _settle(network: Any, design: Floats) -> None:
    """Give each batch normalisation the mean and variance of the whole training set.

    The library's running averages lag hundreds of batches behind, more than a small table has.
    Training does not read them, so it goes on as it would have.
    """
    ghosts = {layer: layer.virtual_batch_size for layer in network.modules() if type(layer) is GBN}
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):
            layer.momentum = 1.0
    for layer in ghosts:
        layer.virtual_batch_size = len(design)
    with torch.no_grad():
        network.train()(torch.from_numpy(design).float())
    for layer, size in ghosts.items():
        layer.virtual_batch_size = size


def _export(network: Any, inputs: Inputs, link: Link) -> Member:
    encoder = network.encoder
    scale, shift = _normalisation(encoder.initial_bn)
    final = _numbers(network.final_mapping.weight).T
    if link is not Link.SOFTMAX:
        final = final[:, 1:] - final[:, :1]
    steps = zip(encoder.att_transformers, encoder.feat_transformers, strict=True)
    exported = TabNet(
        columns=inputs.columns,
        scale=scale / inputs.spread,
        shift=shift - scale * inputs.centre / inputs.spread,
        splitter=_gated_layers(encoder.initial_splitter),
        steps=tuple(
            DecisionStep(attention=_folded(attention), transformer=_gated_layers(transformer))
            for attention, transformer in steps
        ),
        relaxation=encoder.gamma,
        final=Dense(weight=final, bias=np.zeros(final.shape[1])),
    )
    return Member(name="tabnet", intercept=np.zeros(exported.outputs), network=exported)


def _gated_layers(transformer: Any) -> tuple[Dense, ...]:
    return tuple(map(_folded, (*transformer.shared.glu_layers, *transformer.specifics.glu_layers)))


def _folded(layer: Any) -> Dense:
    scale, shift = _normalisation(layer.bn.bn)
    return Dense(weight=_numbers(layer.fc.weight).T * scale, bias=shift)


def _normalisation(norm: Any) -> tuple[Floats, Floats]:
    """What a trained batch normalisation does to x: x * scale + shift."""
    scale = _numbers(norm.weight) / np.sqrt(_numbers(norm.running_var) + norm.eps)
    return scale, _numbers(norm.bias) - scale * _numbers(norm.running_mean)


def _numbers(tensor: Any) -> Floats:
    return np.array(tensor.detach().numpy(), dtype=float)
