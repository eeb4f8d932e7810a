"""The stored records."""

from studies.models.jobs import Chunk, Job, LogEntry, Status, Worker
from studies.models.records import Network, SampleSet, Study, TrainedModel

__all__ = ["Chunk", "Job", "LogEntry", "Network", "SampleSet", "Status", "Study", "TrainedModel", "Worker"]
