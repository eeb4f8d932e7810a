"""The product's settings, with a data folder that is thrown away."""

import os
import tempfile

_folder = tempfile.TemporaryDirectory(prefix="gridlore-tests-")
os.environ["GRIDLORE_DATA_DIR"] = _folder.name

from webapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
