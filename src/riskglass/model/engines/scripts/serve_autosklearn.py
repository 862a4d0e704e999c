"""auto-sklearn, on Python 3.9."""

import pickle
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from serving import serve

# Where the number of models ends the search, these only stop a model that hangs.
SECONDS_PER_MODEL = 1800
MEGABYTES = 6000


class AutoSklearn:
    def start(self) -> str:
        import autosklearn

        return str(autosklearn.__version__)

    def fit(self, *, models: int, seconds: int, seed: int) -> str:
        from autosklearn.classification import AutoSklearnClassifier
        from autosklearn.metrics import log_loss
        from sklearn.model_selection import PredefinedSplit

        with np.load("training.npz") as training:
            values, outcome, fold = training["values"], training["outcome"], training["fold"]
        self.model: Any = AutoSklearnClassifier(
            **limits(models, seconds),
            resampling_strategy=PredefinedSplit(fold),
            # Compression would drop rows unasked, and part them from their folds.
            dataset_compression=False,
            memory_limit=MEGABYTES,
            metric=log_loss,
            seed=seed,
        )
        self.model.fit(values, outcome, dataset_name="patients")
        # When every model fails, auto-sklearn falls back on equal risks and raises no error.
        ends = self.model.cv_results_["status"]
        if "Success" not in ends:
            raise RuntimeError(f"none of its models could be fitted ({', '.join(set(ends))})")
        kinds = Counter(map(kind_of, self.model.get_models_with_weights()))
        self.model.refit(values, outcome)
        Path("model").write_bytes(pickle.dumps(self.model))
        return ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())

    def load(self) -> None:
        self.model = pickle.loads(Path("model").read_bytes())

    def predict(self) -> None:
        np.save("risks.npy", self.model.predict_proba(np.load("values.npy")))


def limits(models: int, seconds: int) -> dict[str, Any]:
    if seconds:
        # It would give each model a tenth of the time, which in a short search is too little.
        return {"time_left_for_this_task": seconds, "per_run_time_limit": max(seconds // 10, 30)}
    return {
        "time_left_for_this_task": SECONDS_PER_MODEL * (models + 2),
        "per_run_time_limit": SECONDS_PER_MODEL,
        "smac_scenario_args": {"runcount_limit": models},
        # Its default model comes first, then those that did well on tables like this one.
        "initial_configurations_via_metalearning": min(models - 1, 25),
    }


def kind_of(weighted: tuple[float, Any]) -> str:
    config = weighted[1].config
    return "constant" if isinstance(config, int) else str(config["classifier:__choice__"])


if __name__ == "__main__":
    serve(AutoSklearn())
