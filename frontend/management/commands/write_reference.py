from typing import Any

from django.core.management.base import BaseCommand

from frontend.manual.pages import FOLDER
from frontend.manual.reference import generated_pages


class Command(BaseCommand):
    help = "Write the manual's reference of study settings and REST calls, from the serializers."

    def handle(self, *args: Any, **options: Any) -> None:
        for path, text in generated_pages().items():
            (FOLDER / path).write_text(text, encoding="utf-8")
