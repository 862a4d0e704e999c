"""pytorch-tabnet."""

import warnings
from typing import Any

import numpy as np
import torch
from pytorch_tabnet.callbacks import Callback
from pytorch_tabnet.tab_model import TabNetClassifier

from riskglass.core.records import Floats
from riskglass.learners.training import Alternatives, Fitted, Inputs, Settings, Training
from riskglass.model.member import Member
from riskglass.model.tabnet import DecisionStep, Dense, TabNet

_STAGES = 8
# The library drops a last, short batch: with its default of 1,024 a small table teaches nothing.
_FEWEST_BATCHES = 8
_BATCH_SIZES = (32, 1024)
# Its default lets the running means lag behind for hundreds of batches, spoiling early stages.
_MOMENTUM = 0.1


def fit_tabnet(training: Training, settings: Settings, seed: int) -> Fitted:
    inputs = training.inputs()
    kept = np.unique(np.geomspace(1, settings["epochs"], _STAGES).round().astype(int)).tolist()
    batch = min(int(np.clip(len(training) // _FEWEST_BATCHES, *_BATCH_SIZES)), len(training))
    members: list[Member] = []

    class Keep(Callback):  # type: ignore[misc]
        def on_epoch_end(self, epoch: int, logs: object = None) -> None:
            if epoch + 1 in kept:
                members.append(_export(self.trainer.network.tabnet, inputs))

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
            momentum=_MOMENTUM,
            seed=seed,
            device_name="cpu",
            verbose=0,
        )
        classifier.fit(
            inputs.scaled(training.columns),
            training.outcome,
            max_epochs=settings["epochs"],
            batch_size=batch,
            callbacks=[Keep()],
            compute_importance=False,
        )
    stages = Alternatives(tuple(f"{epoch} epochs" for epoch in kept), tuple(members))
    return Fitted(stages, lambda columns: classifier.predict_proba(inputs.scaled(columns)))


def _export(network: Any, inputs: Inputs) -> Member:
    encoder = network.encoder
    scale, shift = _normalisation(encoder.initial_bn)
    final = _numbers(network.final_mapping.weight).T
    if final.shape[1] == 2:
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
