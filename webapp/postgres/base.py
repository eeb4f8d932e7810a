"""jsonb sorts an object's keys and respells its numbers. Classes, schemes and tables are stored in their order, so
JSON goes in text columns, as it does in SQLite. The price is that no query can look inside it.
"""

import json
from typing import Any

from django.db.backends.postgresql import base, operations


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> str:
        return json.dumps(value, cls=encoder, allow_nan=False)


class DatabaseWrapper(base.DatabaseWrapper):
    data_types = base.DatabaseWrapper.data_types | {"JSONField": "text"}
    ops_class = DatabaseOperations
