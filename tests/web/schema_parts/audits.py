from tests.web.audits import audit, trained_on_upload, upload_samples


def make(caller, network, study):
    audit(caller, trained_on_upload(caller)[0], sample_set=upload_samples(caller, 1))
    return {"studies/{id}/": {"id": study["id"]}}
