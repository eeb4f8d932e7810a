from typing import Any

from engine.learn.models.rule_model import RuleModel
from frontend.figures import learning
from frontend.models import Figures
from studies.assessment.services import open_rules
from studies.models import TrainedModel

FIGURES: Figures = {"tree": lambda model, query: learning.tree_nodes(model)}


def _unsafe_classes(model: TrainedModel, rules: RuleModel) -> list[dict[str, Any]]:
    """What became of the held-out samples of each, the last class first. It is the gravest if they have an order."""
    if rules.safe_class not in rules.classes:
        return []
    safe = rules.classes.index(rules.safe_class)
    confusion = model.validation[model.schemes[0]]["confusion"]
    return [
        {
            "name": model.class_names[rules.classes[place]],
            "samples": sum(counts),
            "caught": counts[place] / sum(counts),
            "called_safe": counts[safe],
        }
        for place, counts in reversed(list(enumerate(confusion)))
        if place != safe and sum(counts)
    ]


def context(model: TrainedModel) -> dict[str, Any]:
    rules = open_rules(model)
    return {
        "rules": rules,
        "unsafe_classes": _unsafe_classes(model, rules),
        "derived": [each for each in rules.attributes if each.operation not in ("value", "angle_difference")],
        "sums": rules.sum_texts.items(),
        "unreliable": rules.unreliable_rules,
    }
