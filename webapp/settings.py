"""Django's settings. The defaults are the embedded install; GRIDLORE_* variables change them."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import django_stubs_ext
import psutil

from webapp import backends, environment, oidc
from webapp.datadir import data_dir, secret_key

django_stubs_ext.monkeypatch()

DATA_DIR = data_dir()
SECRET_KEY = environment.text("SECRET_KEY") or secret_key(DATA_DIR)
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.names("ALLOWED_HOSTS")]
# The address of a reverse proxy that speaks HTTPS to browsers. Only its X-Forwarded headers are believed.
PROXY_ADDRESS = environment.text("PROXY_ADDRESS")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = bool(PROXY_ADDRESS)
SECURE_REDIRECT_EXEMPT = [r"^healthz$", r"^metrics$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if PROXY_ADDRESS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = True
SILENCED_SYSTEM_CHECKS = ["security.W021"]  # HSTS preloading is for the owner of the whole domain to ask for.
METRICS_TOKEN = environment.text("METRICS_TOKEN")
WEBHOOK_HOSTS = environment.hosts("WEBHOOK_HOSTS")

MAX_UPLOAD_BYTES = environment.number("MAX_UPLOAD_MB", int, 200) * 2**20
MAX_SAMPLE_UPLOAD_BYTES = environment.number("MAX_SAMPLE_UPLOAD_MB", int, 2000) * 2**20
MAX_TEAM_BYTES = int(environment.number("MAX_TEAM_GB", float, 500) * 2**30)
MAX_STUDY_CPU_HOURS = environment.number("MAX_STUDY_CPU_HOURS", float, 1000)
MAX_ACTIVE_JOBS = environment.number("MAX_ACTIVE_JOBS", int, 2000)
MAX_REQUESTS_PER_MINUTE = environment.number("MAX_REQUESTS_PER_MINUTE", int, 60_000)
MAX_CHUNK_SECONDS = environment.number("MAX_CHUNK_SECONDS", float, 1800)
MAX_WORKER_BYTES = environment.number("MAX_WORKER_MB", int, 0) * 2**20 or psutil.virtual_memory().total * 3 // 4
LEASE_SECONDS = environment.number("LEASE_SECONDS", float, 30)
# Whether teams get the example networks. `gridlore serve` sets it.
EXAMPLES = False

INSTALLED_APPS = [
    "webapp",
    "frontend",
    "studies",
    "studies.audits",
    "studies.dynamics",
    "studies.series",
    "studies.faults",
    "studies.live_cases",
    "studies.monitors",
    "studies.operations",
    "studies.outages",
    "studies.registry",
    "studies.samples",
    "studies.teams",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "webapp.middleware.observe",
    "webapp.middleware.content_security_policy",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "webapp.middleware.limit_rate",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "webapp.browsers.sign_in_whole_page",
    "webapp.browsers.explain_refused_links",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "webapp.middleware.ShowRefusals",
    "webapp.browsers.ShowErrands",
]
ROOT_URLCONF = "webapp.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["frontend.templatetags.gridlore", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES: dict[str, dict[str, Any]] = {"default": backends.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# The sign-in rate limit needs a cache that all processes share, and one too large to be flushed by guessing names.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
BROKER_FILE = DATA_DIR / "broker.sqlite3"
BROKER_URL = backends.broker_url()

STORAGES = {
    "default": backends.file_store(),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = DATA_DIR / "files"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
DATA_UPLOAD_MAX_MEMORY_SIZE = 160 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 100_000  # Each event on the study form has seven.

STATIC_URL = "static/"
_plotly = find_spec("plotly")
STATICFILES_DIRS = [("plotly", Path(_plotly.origin).parent / "package_data")] if _plotly and _plotly.origin else []
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "teams.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
ACCOUNT_ADAPTER = "studies.people.accounts.ClosedSignUp"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login": "30/m/ip", "login_failed": "10/m/ip,5/5m/key"}
SOCIALACCOUNT_ADAPTER = "studies.people.single_sign_on.Adapter"
SOCIALACCOUNT_PROVIDERS = oidc.providers()
OIDC_TEAM = environment.text("OIDC_TEAM")
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
PASSWORD_RESET_TIMEOUT = 24 * 3600  # Of sign-in and reset links.
SESSION_COOKIE_NAME = "gridlore_session"
CSRF_COOKIE_NAME = "gridlore_csrf"

TIME_ZONE = environment.text("TIME_ZONE", "UTC")
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "studies.people.tokens.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["studies.core.formats.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["studies.core.formats.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "studies.core.formats.AnyAccept",
    "DEFAULT_FILTER_BACKENDS": [
        "django_filters.rest_framework.DjangoFilterBackend",
        "studies.core.formats.Search",
    ],
    "DEFAULT_PAGINATION_CLASS": "studies.core.formats.Pages",
    "DEFAULT_SCHEMA_CLASS": "studies.api.schema.Schema",
    "EXCEPTION_HANDLER": "studies.core.formats.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Gridlore API",
    "DESCRIPTION": "Send `Authorization: Bearer TOKEN` with each call. Make a token on your account page.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "deepLinking": True, "filter": True},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(levelname)s %(name)s %(process)d %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": environment.text("LOG_FORMAT", "plain")}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {name: {"level": "ERROR"} for name in ("django.request", "waitress.queue", "pandapower")}
    | {name: {"level": environment.text("LOG_LEVEL", "WARNING").upper()} for name in ("studies", "webapp")},
}
