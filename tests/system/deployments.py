"""The two deployments as real processes. The team server runs the commands and variables of docker-compose.yml."""

import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from tests.backends import PASSWORD, Postgres, Redis
from tests.cases import case_path
from tests.live import Server, interrupt, wait_for

COMPOSE_FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
SECRETS = {"GRIDLORE_SECRET_KEY": "a0b1c2d3e4" * 6, "POSTGRES_PASSWORD": PASSWORD, "REDIS_PASSWORD": PASSWORD}
# Long enough for a busy machine to renew it, and short enough to wait for.
QUICK = {"GRIDLORE_LEASE_SECONDS": "4"}


def compose_services():
    def value(found):
        return found[3] if found[2] == "-" else SECRETS[found[1]]

    return yaml.safe_load(re.sub(r"\$\{(\w+):([-?])([^}]*)\}", value, COMPOSE_FILE.read_text()))["services"]


def freeze_in_a_chunk(server, worker):
    def frozen():
        worker.suspend()
        holds = server.query(f"SELECT 1 FROM studies_chunk WHERE state = 'running' AND worker LIKE '%:{worker.pid}'")
        if holds and not server.query("SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'"):
            return True
        return worker.resume()

    wait_for(frozen, 30, pause=0.02)


class SmallDisk:
    """A file system of 64 MB on a folder, seen only by commands that run `within` it. It needs Linux, but not root."""

    def __init__(self, folder, stack):
        folder.mkdir(parents=True)
        self.path, self.within = folder, []
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            return
        script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if holder.stdout.readline():
            self.within = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]

    def fill(self):
        filling = ["dd", "if=/dev/zero", f"of={self.path}/filler", "bs=1M", "count=65"]
        assert subprocess.run([*self.within, *filling], capture_output=True, check=False).returncode

    def free(self):
        subprocess.run([*self.within, "rm", "-f", self.path / "filler"], check=True)


class Deployment:
    """With a network, and the results of an undisturbed study of it on one worker."""

    def prepare(self):
        self.server.wait_until_ready()
        self.api = self.server.api()
        self.network = self.api.upload(case_path("case_ACTIVSg500"))
        self.undisturbed = self.margins(self.start_study())

    def start_study(self):
        return self.api.start("pv_margins", self.network, assumptions="textbook")

    @contextmanager
    def mid_study(self):
        """Holds the workers still in the middle of a study, so that a fault cannot come too late."""
        for _ in range(5):
            study = self.start_study()
            wait_for(lambda study=study: self.api.read(study)["progress"] > 0, pause=0.02)
            workers = self.workers()
            try:
                for worker in workers:
                    worker.suspend()
                if self.api.read(study)["activity"].startswith("Tracing"):
                    yield study
                    return
            finally:
                for worker in workers:
                    with suppress(psutil.NoSuchProcess):
                        worker.resume()
        raise AssertionError("the study is too short to interrupt")

    def margins(self, path):
        study = self.api.finished(path, seconds=120)
        assert study["status"] == "succeeded", study["error"]
        return self.api.get(f"{path}tables/margins.csv").raise_for_status().content

    def workers(self):
        return [child for parent in self.supervisors() for child in psutil.Process(parent.pid).children()]

    def kill_everything(self):
        for process in [*self.workers(), *self.supervisors()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self.supervisors():
            process.wait()


class Embedded(Deployment):
    def __init__(self, folder, stack):
        self.disk = SmallDisk(folder / "data", stack)
        self.server = Server(folder, "--workers", "1", "--no-examples", settings=QUICK, within=self.disk.within)
        stack.push(self.server)
        self.prepare()

    def supervisors(self):
        return [self.server.process]

    def start_gridlore(self):
        self.server.start()

    start = start_gridlore


class TeamServer(Deployment):
    def __init__(self, folder, stack):
        self.services, self.hosts = compose_services(), []
        self.postgres = stack.enter_context(Postgres())
        self.redis = stack.enter_context(Redis(self.services["redis"]["command"][1:]))
        self.postgres.new_database()
        self.disk = SmallDisk(folder / "data", stack)
        addresses = {"postgres:5432": self.postgres.port, "redis:6379": self.redis.port}
        settings = {
            name: re.sub("|".join(addresses), lambda found: f"127.0.0.1:{addresses[found[0]]}", value)
            for name, value in self.services["web"]["environment"].items()
        }
        program, command, *options = self.services["web"]["command"]
        assert (program, command) == ("gridlore", "serve")
        self.server = Server(folder, *options, "--no-examples", settings=settings | QUICK, within=self.disk.within)
        stack.push(self.server)
        stack.callback(lambda: [interrupt(host) for host in self.hosts])
        self.add_host()
        self.prepare()

    def add_host(self):
        self.hosts.append(self.server.spawn(*self.services["worker"]["command"][1:]))

    def supervisors(self):
        return [self.server.process, *self.hosts]

    def kill_everything(self):
        super().kill_everything()
        self.postgres.crash()
        self.redis.crash()

    def start(self):
        self.postgres.start()
        self.redis.start()
        self.start_gridlore()

    def start_gridlore(self):
        self.hosts.clear()
        self.server.start()
        self.add_host()
