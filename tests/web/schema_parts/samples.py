from tests.planner_tables import study_results
from tests.web.uploads import upload_samples


def make(caller, network, study):
    upload_samples(caller, study_results(40))
    return {}
