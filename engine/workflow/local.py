"""Runs a workflow in this process, as for a notebook."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from engine.stop import StopFlag
from engine.workflow.steps import Outcome, Step, Workflow

logger = logging.getLogger("engine")


class LocalRun:
    is_last_try = False

    def __init__(self, step: Step) -> None:
        self.step = step
        self.stop = StopFlag()
        self.kept: defaultdict[Step, list[Any]] = defaultdict(list)
        self.chunks: dict[Step, int] = {}

    def results(self, step: Step) -> Iterator[Any]:
        return (result for result in self.kept[step] if result is not None)

    def schedule(self, step: Step, chunks: int) -> None:
        self.chunks[step] = chunks

    def log(self, message: str) -> None:
        logger.info(message)


def run(workflow: Workflow[Outcome], *, progress: bool = True) -> Outcome:
    """What a study would put in its log goes to the logger `engine`."""
    local = LocalRun(workflow.steps[0])
    total = sum(step.weight for step in workflow.steps)
    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    # As in a worker: the matrices are small, and BLAS threads that wait for each other take longer than one.
    with threadpool_limits(1), tqdm(total=total, bar_format=shape, disable=not progress, leave=False) as bar:
        for local.step in workflow.steps:
            step = local.step
            chunks = local.chunks.get(step, step.usual_chunks)
            bar.set_description_str(step.activity, refresh=chunks > 0)
            done = bar.n
            for chunk in range(chunks):
                local.kept[step].append(workflow.perform(local, chunk))
                bar.update(min(step.weight / chunks, total - bar.n))
            bar.n = min(done + step.weight, total)
    return local.kept[workflow.steps[-1]][0]
