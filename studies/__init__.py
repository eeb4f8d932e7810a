"""Networks, studies, sample sets and models: their records, services, jobs and REST API."""
