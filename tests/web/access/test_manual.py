from django.urls import reverse

ROUTES = {"manual", "manual-page", "manual-search"}


def test_a_visitor_reads_the_manual(client, db):
    addresses = [reverse("manual"), reverse("manual-page", args=["tutorial.md"]), reverse("manual-search")]
    assert [client.get(address).status_code for address in addresses] == [200] * 3
