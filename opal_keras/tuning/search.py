"""A whole search in one folder: resumable, compared with the base settings, and ending in a model and a config."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass
from typing import Any

import keras_tuner
from keras_tuner.src.distribute.utils import has_chief_oracle, is_chief_oracle

from opal_keras.data import Dataset, source_id
from opal_keras.errors import OpalError
from opal_keras.evaluation.results import HEADINGS, markdown
from opal_keras.models import OpalNet
from opal_keras.staging import locked, staged
from opal_keras.training.checkpoint import differences, digest_objects
from opal_keras.tuning.files import SearchFiles
from opal_keras.tuning.hypermodels import OBJECTIVE, OpalNetHyperModel
from opal_keras.tuning.objective import GAP
from opal_keras.tuning.workers import ImpatientStub, as_chief, as_worker

_BASE = "base"
_SHOWN = ("detection", "coverage", "one_piece", "novelty", "maximum_iou", "layout_mmd")


@dataclass(frozen=True)
class Trial:
    """A finished trial: its searched values and its measures, or why it has none."""

    name: str
    epochs: int
    values: dict[str, Any]
    measures: dict[str, float]
    failure: str = ""

    def __str__(self) -> str:
        return f"Trial {self.name}: " + (f"failed. {self.failure}" if self.failure else f"gap {self.measures[GAP]:.3f}")


def table(trials: list[Trial]) -> str:
    """The trials in their order, as a Markdown table."""
    measures = [name for name in (GAP, *_SHOWN) if any(name in trial.measures for trial in trials)]
    lines = [["trial", "epochs", *(HEADINGS.get(name, "gap") for name in measures), *trials[0].values]]
    for trial in trials:
        cells = [f"{trial.measures[name]:.3f}" if name in trial.measures else "failed" for name in measures]
        lines.append([trial.name, str(trial.epochs), *cells, *(f"{value:.3g}" for value in trial.values.values())])
    return markdown(lines)


@contextmanager
def _quiet() -> Iterator[None]:
    """keras-tuner prints its own remarks, and a stack trace for every trial that diverges."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


class Search:
    """What `opal tune` does. With keras-tuner's `KERASTUNER_*` variables set, a process is the chief or a worker.

    Args:
        hypermodel: What to search.
        training, validation: The data.
        files: The folder. A search of the same kind that is already there carries on.
        algorithm: `"bayesian"`, `"random"` or `"hyperband"`.
        epochs: Of each trial; for Hyperband, of the longest.
        say: Called with a line after each trial.
    """

    def __init__(
        self,
        hypermodel: OpalNetHyperModel,
        training: Dataset,
        validation: Dataset,
        files: SearchFiles,
        algorithm: str = "bayesian",
        epochs: int = 20,
        say: Callable[[str], object] = print,
    ) -> None:
        hypermodel.judge(training, validation)
        self.hypermodel, self.training, self.validation = hypermodel, training, validation
        self.files, self.algorithm, self.epochs, self.say = files, algorithm, epochs, say

    def run(self, trials: int) -> list[Trial]:
        """Search until there are so many trials, save the best, and return all, best first. A worker returns none."""
        if has_chief_oracle() and not is_chief_oracle():
            with as_worker(self.files.out, self.say), _quiet():
                self._claim(is_worker=True)
                tuner = self._tuner(trials)
                tuner.oracle.stub = ImpatientStub(tuner.oracle.stub)
                self._search(tuner)
            return []
        with locked(self.files.lock, self.files.out), _quiet():
            self._claim(is_worker=False)
            tuner = self._tuner(trials)
            tuner.save()
            if not has_chief_oracle():
                self._search(tuner)
            with as_chief(tuner.oracle, self.files.out) if has_chief_oracle() else nullcontext():
                tuner.save()  # a chief's last record shows its last trial as running, which would repeat it
                return self._conclude(tuner)

    def _claim(self, is_worker: bool) -> None:
        files, hypermodel = self.files, self.hypermodel
        recipe: dict[str, Any] = {"data": digest_objects(self.training, self.validation), "algorithm": self.algorithm}
        recipe |= {"epochs": self.epochs, "seed": hypermodel.seed, "searched": hypermodel.names}
        recipe |= asdict(hypermodel.base)
        files.check()
        saved = files.recipe()
        if not (other := differences(saved, recipe)):
            return
        if is_worker:
            fault = f"differs from the chief in: {other}" if saved else f"does not find the chief's {files.record}"
            raise OpalError(f"This worker {fault}. Give all the same command and folder.")
        if saved and not files.overwrite:
            raise OpalError(
                f"{files.out} holds a search that differs in: {other}. "
                "Choose another --out, or pass --overwrite to start again."
            )
        files.start(recipe)

    def _search(self, tuner: keras_tuner.Tuner) -> None:
        tuner.search(self.training, validation_data=self.validation, epochs=self.epochs, verbose=0)

    def _conclude(self, tuner: keras_tuner.Tuner) -> list[Trial]:
        found = [self._base_trial(), *map(self._summary, tuner.oracle.trials.values())]
        found.sort(key=lambda trial: trial.measures.get(GAP, float("inf")))
        if found[0].failure:
            raise OpalError(f"Every trial failed. {found[0].failure}")
        self._save(found[0])
        return found

    def _tuner(self, trials: int) -> keras_tuner.Tuner:
        kind, length = {
            "bayesian": (keras_tuner.BayesianOptimization, {"max_trials": trials, "num_initial_points": 6}),
            "random": (keras_tuner.RandomSearch, {"max_trials": trials}),
            "hyperband": (keras_tuner.Hyperband, {"max_epochs": self.epochs}),
        }[self.algorithm]
        search = self

        class Reporting(kind):  # type: ignore[misc, valid-type]
            def on_trial_end(self, trial: Any) -> None:
                super().on_trial_end(trial)
                search.say(str(search._summary(self.oracle.get_trial(trial.trial_id), trial.message)))

        return Reporting(
            self.hypermodel,
            OBJECTIVE,
            seed=self.hypermodel.seed % 2**31 + 1,  # keras-tuner takes 0 for no seed
            max_consecutive_failed_trials=sys.maxsize,
            directory=str(self.files.out),
            project_name=self.files.trials.name,
            **length,
        )

    def _summary(self, trial: Any, message: str | None = None) -> Trial:
        values = trial.hyperparameters.values
        measures = {name: float(trial.metrics.get_last_value(name)) for name in trial.metrics.metrics}
        cause = (message or trial.message or "It did not finish.").strip().splitlines()[-1]
        searched = {name: values[name] for name in self.hypermodel.names}
        failure = "" if measures else cause.partition("Error: ")[2] or cause
        return Trial(trial.trial_id, values.get("tuner/epochs", self.epochs), searched, measures, failure)

    def _base_trial(self) -> Trial:
        """The settings that the search started from, trained and judged like any trial, so that a gain is a gain."""
        record, hp = self.files.weights(_BASE).with_name("result.json"), keras_tuner.HyperParameters()
        if not record.exists():
            model, failure, measures = self.hypermodel.build(hp), "", {}
            try:
                measures = self.hypermodel.fit(hp, model, self.training, self.validation, epochs=self.epochs, verbose=0)
            except keras_tuner.errors.FailedTrialError as error:
                failure = str(error)
            trial = Trial(_BASE, self.epochs, dict(hp.values), measures, failure)
            with staged(record) as scratch:
                model.save_weights(self.files.weights(_BASE))
                scratch.write_text(json.dumps(asdict(trial)))
            self.say(str(trial))
        return Trial(**json.loads(record.read_bytes()))

    def _save(self, best: Trial) -> None:
        config = asdict(self.hypermodel.base) | best.values
        if not self.files.weights(best.name).exists():
            raise OpalError(
                f"The weights of trial {best.name} are not in {self.files.out}. All workers must share that folder."
            )
        model, trained = (OpalNet(self.hypermodel.taxonomy, config) for _ in range(2))
        trained.compile()  # a trial's file holds its optimizer too
        trained.load_weights(self.files.weights(best.name))
        model.set_weights(trained.get_weights())
        model.trained_on = frozenset(map(source_id, self.training.sources))
        with self.files.destination.replacing() as scratch:
            model.save(scratch / self.files.model.name)
            (scratch / self.files.config.name).write_text(json.dumps(config, indent=2) + "\n")
