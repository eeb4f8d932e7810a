"""allauth's settings for single sign-on, from the GRIDLORE_OIDC_* variables."""

from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured


def providers(env: environ.Env) -> dict[str, Any]:
    issuer = env.str("OIDC_ISSUER", "").rstrip("/")
    if not issuer:
        return {}
    address = urlsplit(issuer)
    # Nothing but TLS vouches for the identity that the provider sends back.
    if address.scheme != "https" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured("GRIDLORE_OIDC_ISSUER must begin with https://.")
    app = {
        "provider_id": "sso",
        "name": env.str("OIDC_NAME", "single sign-on"),
        "client_id": env.str("OIDC_CLIENT_ID"),
        "secret": env.str("OIDC_CLIENT_SECRET", ""),
        "settings": {"server_url": issuer, "oauth_pkce_enabled": True, "scope": ["openid", "profile"]},
    }
    return {"openid_connect": {"APPS": [app]}}
