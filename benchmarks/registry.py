"""The registry's lists at 10,000 versions of a case118 model, over HTTP on loopback with authentication.

python -m benchmarks.registry [CASE]
"""

import os
import statistics
import sys
import tempfile
import time

import django
import httpx

from tests.cases import case_path
from tests.live import Server

REPEATS = 15


def main():
    with tempfile.TemporaryDirectory() as folder, Server(folder, "--workers", "1", "--no-examples") as server:
        api = server.api()
        network = api.upload(case_path(sys.argv[1] if sys.argv[1:] else "case118"))
        study = api.run("voltage_rules", network, load_patterns=1)

        os.environ |= {"GRIDLORE_DATA_DIR": str(server.folder / "data"), "DJANGO_SETTINGS_MODULE": "webapp.settings"}
        django.setup()
        from studies.models import TrainedModel
        from tests.web.registry.crowd import fill, lists

        model = TrainedModel.objects.get(pk=study["model"])
        fill(model, model.created_by, 500, 10, published=True)
        largest = fill(model, model.created_by, 1, 5000)

        browser = httpx.Client(base_url=server.url, headers=api.headers, follow_redirects=True, trust_env=False)
        browser.get(server.gridlore("link", "ada", "--url", server.url).strip())
        print("| List | Median ms | Slowest ms |\n|---|---|---|")
        for url in [*lists(largest.pk), "/api/v1/versions/?page=100", "/api/v1/models/?page=100"]:
            times = []
            for _ in range(1 + REPEATS):
                began = time.perf_counter()
                browser.get(url, follow_redirects=False).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
            print(f"| `{url}` | {statistics.median(times[1:]):.0f} | {max(times[1:]):.0f} |", flush=True)


if __name__ == "__main__":
    main()
