"""The stages that every learning study ends with: validate, train and publish."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from engine.arrays import Ints
from engine.errors import InputError
from engine.grid.limits import Limits
from engine.learn import validation
from engine.learn.model import RuleModel
from engine.learn.samples import Samples
from engine.learn.training import Recipe, Trained, train
from studies import files
from studies.jobs.pipeline import Stage, Step
from studies.models import SampleSet, TrainedModel
from studies.registry.rule_tables import rule_table

_FEWEST_SAMPLES = 2 * validation.FOLDS


@dataclass(frozen=True)
class Meaning:
    """What a study kind knows about its model, beyond the samples."""

    basis: str
    class_names: dict[str, str]
    plausible: dict[str, tuple[float, float]] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    more_figures: Callable[[Samples, Ints], dict[str, float]] = lambda samples, predicted: {}


def plan_learning(step: Step, samples: Samples, recipe: Recipe) -> None:
    """Store the samples and lay out the folds. The stage `LEARN` follows."""
    if len(samples.labels) < _FEWEST_SAMPLES:
        raise InputError(f"There are only {len(samples.labels)} samples. Validation needs {_FEWEST_SAMPLES}.")
    folds = validation.assign_folds(samples, recipe.seed)
    # Schemes that split the samples alike are run once.
    twin = {scheme: next(other for other in folds if np.array_equal(folds[other], folds[scheme])) for scheme in folds}
    runs = [(scheme, fold) for scheme in dict.fromkeys(twin.values()) for fold in range(int(folds[scheme].max()) + 1)]
    counts = dict(
        zip(samples.classes, np.bincount(samples.labels, minlength=len(samples.classes)).tolist(), strict=True)
    )
    file = step.save("samples.parquet", samples.save)
    step.facts |= {"samples_file": file, "recipe": vars(recipe), "schemes": twin, "folds": runs, "class_counts": counts}
    balance = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    step.messages.append(f"{len(samples.labels):,} samples ({balance}) with {len(samples.attributes)} attributes.")


@lru_cache(maxsize=1)
def _prepared(file: str, seed: int) -> tuple[Samples, dict[str, Ints]]:
    samples = files.read(file, Samples.load)
    return samples, validation.assign_folds(samples, seed)


def samples_of(step: Step) -> Samples:
    return _prepared(step.job.facts["samples_file"], step.job.facts["recipe"]["seed"])[0]


def learn(step: Step) -> None:
    """Chunk 0 trains on everything; each other chunk is one fold."""
    facts = step.job.facts
    recipe = Recipe(**facts["recipe"])
    samples, folds = _prepared(facts["samples_file"], recipe.seed)
    if step.chunk.index == 0:
        trained = train(samples, recipe, stop=step.stop)
        step.output(**vars(trained) | {"model": json.dumps(trained.model.to_json()).encode()})
    else:
        scheme, fold = facts["folds"][step.chunk.index - 1]
        step.output(predicted=validation.predict_held_out(samples, recipe, folds[scheme], fold, step.stop))


LEARN = Stage(learn, "Learning and validating the rules", 60, lambda facts: 1 + len(facts["folds"]))


def publish_model(step: Step, meaning: Meaning) -> None:
    facts, study = step.job.facts, step.job.study
    samples, folds = _prepared(facts["samples_file"], facts["recipe"]["seed"])
    whole, *parts = step.inputs(LEARN)
    trained = Trained(RuleModel.from_json(json.loads(whole.pop("model").item())), **whole)
    predicted = {scheme: np.empty(len(samples.labels), np.int64) for scheme in folds}
    for (scheme, fold), part in zip(facts["folds"], parts, strict=True):
        predicted[scheme][folds[scheme] == fold] = part["predicted"]
    figures: dict[str, dict[str, Any]] = {
        scheme: validation.figures(samples, predicted[twin], folds[twin])
        | meaning.more_figures(samples, predicted[twin])
        for scheme, twin in facts["schemes"].items()
    }
    headline = next(scheme for scheme in validation.SCHEMES if scheme in figures)
    model = validation.with_held_out_confidence(trained, samples, predicted[facts["schemes"][headline]], headline)
    model = replace(model, plausible=meaning.plausible)
    _add_tables(step, samples, trained, model)
    step.messages.append(
        f"{len(model.rules)} rules, {figures[headline]['accuracy']:.1%} right on {headline.replace('_', ' ')}."
    )

    def create_records() -> None:
        owner = {"team": study.team, "created_by": study.created_by, "name": study.name, "study": study}
        names = [attribute.name for attribute in samples.attributes]
        sample_set = SampleSet.objects.create(
            **owner, file=facts["samples_file"], rows=len(samples.labels), attributes=names
        )
        TrainedModel.objects.create(
            **owner,
            sample_set=sample_set,
            definition=model.to_json(),
            measurements=model.measurements,
            rule_count=len(model.rules),
            validation=figures,
            basis=meaning.basis,
            class_names=meaning.class_names,
            limits=meaning.limits.to_json(),
        )

    step.writes.append(create_records)


def _add_tables(step: Step, samples: Samples, trained: Trained, model: RuleModel) -> None:
    ranked = np.argsort(-trained.weights, kind="stable")
    attributes = {
        "attribute": [samples.attributes[column].name for column in ranked],
        "weight": trained.weights[ranked],
        "kept": np.isin(ranked, trained.kept),
        "in_rules": np.isin(ranked, trained.used[model.tree.attribute[model.tree.child_count > 0]]),
        "description": [samples.attributes[column].label for column in ranked],
    }
    step.add_table("attributes", attributes)
    step.add_table("rules", rule_table(model).to_pydict())
