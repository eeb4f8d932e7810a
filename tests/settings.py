"""The product's settings, with a data folder that is thrown away. The user's own GRIDLORE_* variables play no part."""

import atexit
import os
import tempfile
from contextlib import ExitStack

from tests.backends import WANTED, chosen_backends

_stack = ExitStack()
atexit.register(_stack.close)
for _name in [name for name in os.environ if name.startswith("GRIDLORE_")]:
    del os.environ[_name]
os.environ["GRIDLORE_DATA_DIR"] = _stack.enter_context(tempfile.TemporaryDirectory(prefix="gridlore-tests-"))
os.environ.update(chosen_backends(_stack))
# As in a worker. BLAS threads spin while they wait, which makes learning several times slower on busy cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from webapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every test client would list all the static files.
WHITENOISE_AUTOREFRESH = True
if not WANTED:
    # A file, like the product's: one in memory has no snapshots. It need not outlive a power cut.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}  # noqa: F405
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
