"""jsonb sorts an object's keys and respells its numbers. Classes, schemes and tables are stored in their order, so
JSON goes in text columns, as it does in SQLite. The price is that no query can look inside it.
"""

import json
from datetime import UTC, datetime
from typing import Any

from django.db.backends.postgresql import base, operations


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> str:
        return json.dumps(value, cls=encoder, allow_nan=False)

    def adapt_datetimefield_value(self, value: Any) -> Any:
        """PostgreSQL refuses offsets of 16 hours or more, which ISO 8601 allows."""
        return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


class DatabaseWrapper(base.DatabaseWrapper):
    data_types = base.DatabaseWrapper.data_types | {"JSONField": "text"}
    ops_class = DatabaseOperations
