from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("monitors", "0003_alarms"),
    ]

    operations = [
        migrations.AddField(
            model_name="monitor",
            name="sent_names",
            field=models.JSONField(null=True),
        ),
    ]
