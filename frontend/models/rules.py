from typing import Any

from engine.learn.models.rule_model import RuleModel
from frontend.figures import learning
from frontend.models import Figures
from studies.assessment.services import open_rules
from studies.models import TrainedModel

FIGURES: Figures = {"tree": lambda model, query: learning.tree_nodes(model)}


def _gravest(model: TrainedModel, rules: RuleModel) -> dict[str, Any] | None:
    """What became of the held-out samples of the severest class. Classes with no safe one have no such order."""
    counts = model.validation[model.schemes[0]]["confusion"][-1]
    if rules.safe_class not in rules.classes[:-1] or not sum(counts):
        return None
    return {
        "name": model.class_names[rules.classes[-1]],
        "samples": sum(counts),
        "caught": counts[len(rules.classes) - 1] / sum(counts),
        "called_safe": counts[rules.classes.index(rules.safe_class)],
    }


def context(model: TrainedModel) -> dict[str, Any]:
    rules = open_rules(model)
    return {
        "rules": rules,
        "gravest": _gravest(model, rules),
        "derived": [each for each in rules.attributes if each.operation not in ("value", "angle_difference")],
        "sums": rules.sum_texts.items(),
        "unreliable": rules.unreliable_rules,
    }
