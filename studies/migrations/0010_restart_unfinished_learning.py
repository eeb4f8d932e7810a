"""A study that is unfinished at the upgrade starts again, since voltage rules and retraining have one more step."""

from importlib import import_module

from django.db import migrations

_earlier = import_module("studies.migrations.0003_restart_unfinished_studies")


class Migration(migrations.Migration):
    dependencies = [("studies", "0009_outages_of_stored_studies")]
    operations = [migrations.RunPython(_earlier.restart, migrations.RunPython.noop, elidable=True)]
