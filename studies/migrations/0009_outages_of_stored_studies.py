"""A stored study of voltage rules, severity or transfer limits states that it kept every outage."""

from importlib import import_module

from django.db import migrations

_earlier = import_module("studies.migrations.0008_settings_of_transient_studies")


class Migration(migrations.Migration):
    dependencies = [("studies", "0008_settings_of_transient_studies")]
    operations = [migrations.RunPython(_earlier.state_settings, migrations.RunPython.noop, elidable=True)]
