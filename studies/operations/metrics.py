"""Prometheus metrics. Those of jobs and monitors are read from the database, so one process reports on all."""

from collections.abc import Iterable, Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_GET
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from studies.jobs import queue, shares
from studies.models import Chunk, Job, Status, Worker
from studies.models.jobs import ACTIVE, ERRANDS
from studies.monitors import alarms, outbox
from studies.monitors.models import Delivery, DeliveryStatus, Monitor, Webhook
from studies.monitors.services import with_state
from studies.operations.services import last_backup

_REGISTRY = CollectorRegistry()
REQUEST_SECONDS = Histogram(
    "gridlore_request_seconds",
    "Time to answer a request.",
    ["route", "status"],
    buckets=(0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    registry=_REGISTRY,
)


def _by(
    name: str, meaning: str, label: str, rows: Iterable[tuple[str, float]], every: Iterable[str] = ()
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"gridlore_{name}", meaning, labels=[label])
    for key, value in (dict.fromkeys(every, 0.0) | dict(rows)).items():
        family.add_metric([key], float(value))
    return family


class _JobCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        workers = queue.live_workers().values_list("state").annotate(Count("pk"))
        yield _by("workers", "Workers that are reporting.", "state", workers, Worker.Mode.values)
        jobs = Job.objects.exclude(pipeline__in=ERRANDS).values_list("status").annotate(Count("pk"))
        yield _by("jobs", "Studies and uploads.", "status", jobs, Status.values)
        chunks = Chunk.objects.filter(job__status__in=ACTIVE).values_list("state").annotate(Count("pk"))
        yield _by("chunks", "Chunks of the active jobs.", "state", chunks, Chunk.Status.values)
        teams = Job.objects.values_list("team__name")
        yield _by("stored_bytes", "Uploads and results.", "team", teams.annotate(Sum("stored_bytes")))
        yield _by("cpu_seconds", "Spent on the jobs that are kept.", "team", teams.annotate(Sum("cpu_seconds")))
        since = shares.jobs_with_work().filter(status=Status.QUEUED).aggregate(since=Min("queued_at"))["since"]
        waited = (timezone.now() - since).total_seconds() if since else 0
        yield GaugeMetricFamily("gridlore_longest_wait_seconds", "Of the jobs that have not begun.", waited)
        backup = last_backup()
        yield GaugeMetricFamily(
            "gridlore_last_backup_timestamp_seconds", "0 if none.", backup.timestamp() if backup else 0
        )


class _MonitorCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        labels = ["team", "monitor", "id"]
        states = GaugeMetricFamily("gridlore_monitor_state", "1 for the state now.", labels=[*labels, "state"])
        raised = CounterMetricFamily("gridlore_alarms", "By state, or else by kind.", labels=[*labels, "alarm"])
        for monitor in with_state(Monitor.objects.all()).defer("tags", "latest__result"):
            named = [monitor.team.name, monitor.name, str(monitor.pk)]
            present = monitor.state
            for state in alarms.STATES:
                states.add_metric([*named, state], state == present)
            for alarm, count in (dict.fromkeys(alarms.STATES[1:], 0) | monitor.alarm_counts).items():
                raised.add_metric([*named, alarm], count)
        yield states
        yield raised
        deliveries = Delivery.objects.values_list("status").annotate(Count("pk"))
        yield _by("deliveries", "Of alarms to webhooks, among those kept.", "status", deliveries, DeliveryStatus.values)
        oldest = outbox.pending().values_list("webhook").annotate(Min("created_at"))
        waits = [(str(pk), (timezone.now() - since).total_seconds()) for pk, since in oldest]
        every = map(str, Webhook.objects.values_list("pk", flat=True))
        yield _by("webhook_wait_seconds", "Of the oldest alarm that is not delivered.", "webhook", waits, every)


_REGISTRY.register(_JobCollector())
_REGISTRY.register(_MonitorCollector())
ProcessCollector(registry=_REGISTRY)


@login_not_required
@require_GET
def metrics(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "")
    if settings.METRICS_TOKEN and constant_time_compare(given, f"Bearer {settings.METRICS_TOKEN}"):
        return HttpResponse(generate_latest(_REGISTRY), content_type=CONTENT_TYPE_LATEST)
    detail = "Send the server's GRIDLORE_METRICS_TOKEN as a Bearer token.\n"
    return HttpResponse(detail, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
