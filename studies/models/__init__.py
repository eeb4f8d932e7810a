"""The stored records."""

from studies.models.jobs import Chunk, Job, LogEntry, Status, Worker
from studies.models.records import Family, Network, SampleSet, Study, TrainedModel

__all__ = ["Chunk", "Family", "Job", "LogEntry", "Network", "SampleSet", "Status", "Study", "TrainedModel", "Worker"]
