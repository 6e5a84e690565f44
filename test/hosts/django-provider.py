"""Django OAuth Toolkit as an OpenID provider, with an MCP server behind it that names the caller. It prints that
server's address. It remembers the browser's session and each consent, as providers do. Usage: django-provider.py DATABASE
"""
import json
import sys
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from socketserver import ThreadingMixIn

import django
from django.conf import settings
from jwcrypto import jwk

LOGIN_PAGE = """<form method="post">{% csrf_token %}<input name="username"><input name="password">
<input type="hidden" name="next" value="{{ next }}"><button>Sign in</button></form>"""

settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login/",
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    ("django.template.loaders.locmem.Loader", {"registration/login.html": LOGIN_PAGE}),
                    "django.template.loaders.app_directories.Loader",
                ]
            },
        }
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": jwk.JWK.generate(kty="RSA", size=2048).export_to_pem(True, None).decode(),
        "SCOPES": {"openid": "Who you are", "read": "Read"},
    },
)
django.setup()

from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.urls import include, path
from oauth2_provider.models import Application
from oauth2_provider.oauth2_backends import get_oauthlib_core


def resource_metadata(request):
    origin = request.build_absolute_uri("/")[:-1]
    return JsonResponse({"resource": f"{origin}/mcp", "authorization_servers": [origin], "scopes_supported": ["read"]})


def mcp(request):
    is_valid, checked = get_oauthlib_core().verify_request(request, scopes=["read"])
    if not is_valid:
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    if request.method != "POST":
        return HttpResponse(status=405)
    message = json.loads(request.body)
    if "id" not in message:
        return HttpResponse(status=202)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"You are {checked.user.username}"}]},
    }
    return JsonResponse({"jsonrpc": "2.0", "id": message["id"], "result": results.get(message["method"], {})})


urlpatterns = [
    path("mcp", mcp),
    path(".well-known/oauth-protected-resource/mcp", resource_metadata),
    path("login/", LoginView.as_view()),
    path("", include("oauth2_provider.urls")),
]


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *args):
        pass


call_command("migrate", verbosity=0)
for name in ["employee", "contractor"]:
    User.objects.create_user(name, password="password")
Application.objects.create(
    client_id="router",
    client_type="public",
    authorization_grant_type="authorization-code",
    redirect_uris="http://localhost:33418/callback",
    algorithm="RS256",
    skip_authorization=True,
)
server = Server(("127.0.0.1", 0), QuietHandler)
server.set_app(get_wsgi_application())
print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
server.serve_forever()
