"""A small OpenID Connect provider on loopback. It signs in whoever `claims` says, and checks the client and PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "gridlore", "a client secret that is long enough"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/.well-known/openid-configuration":
            ends = {f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")}
            self.answer(200, ends | {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys"})
        elif address.path == "/authorization":
            query, code = dict(parse_qsl(address.query)), secrets.token_hex()
            provider.challenges[code] = query["code_challenge"]
            result = {"code": code} if provider.claims else {"error": "access_denied"}
            self.answer(302, Location=f"{query['redirect_uri']}?{urlencode(result | {'state': query['state']})}")
        elif address.path == "/userinfo" and self.headers["Authorization"] == "Bearer access":
            self.answer(200, provider.claims)
        else:
            self.answer(404)

    def do_POST(self):
        provider, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (form["client_id"], form["client_secret"], provider.challenges.pop(form["code"])) != (CLIENT, SECRET, proof):
            return self.answer(400, {"error": "invalid_grant"})
        identity = {"iss": provider.url, "aud": CLIENT, "exp": time.time() + 60} | provider.claims
        return self.answer(200, {"access_token": "access", "id_token": jwt.encode(identity, SECRET)})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.challenges = f"http://127.0.0.1:{self.server_port}", {}
        self.claims = {"sub": "1", "preferred_username": "olga@example.org"}
        self.variables = {
            "GRIDLORE_OIDC_ISSUER": self.url,
            "GRIDLORE_OIDC_CLIENT_ID": CLIENT,
            "GRIDLORE_OIDC_CLIENT_SECRET": SECRET,
            "GRIDLORE_OIDC_NAME": "Acme ID",
        }
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
