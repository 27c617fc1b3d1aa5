"""A django-oscar shop with its stock templates, for `redesigns.py`. It runs in the shop's own environment.

Usage: python oscar_site.py FOLDER. It prints its address, and then reads lines of JSON, each with the
products that it should now have. Templates in FOLDER/templates take the place of Oscar's own.
"""

import json
import logging
import sys
import threading
from decimal import Decimal
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
import oscar
from django.conf import settings
from oscar import defaults

urlpatterns = []


def configure(folder):
    loaders = ["django.template.loaders.filesystem.Loader", "django.template.loaders.app_directories.Loader"]
    processors = [
        "django.contrib.auth.context_processors.auth",
        "django.template.context_processors.request",
        "django.contrib.messages.context_processors.messages",
        "oscar.apps.search.context_processors.search_form",
        "oscar.core.context_processors.metadata",
    ]
    settings.configure(
        **{name: value for name, value in vars(defaults).items() if name.startswith("OSCAR_")},
        SECRET_KEY="only for a trial on loopback",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=[*oscar.INSTALLED_APPS, "sorl.thumbnail"],
        SITE_ID=1,
        STATIC_URL="/static/",
        MEDIA_URL="/media/",
        MEDIA_ROOT=folder,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "shop.sqlite"}},
        MIGRATION_MODULES=_NoMigrations(),
        HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "oscar.apps.basket.middleware.BasketMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "DIRS": [folder / "templates"],
                "OPTIONS": {
                    "context_processors": processors,
                    "loaders": [("django.template.loaders.cached.Loader", loaders)],
                },
            }
        ],
    )
    django.setup()


class _NoMigrations(dict):
    """Has every app's tables made straight from its models, which takes a tenth of the time."""

    def __contains__(self, app):
        return True

    def __missing__(self, app):
        return None


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


def stock(products):
    """Make or update each product. Each recommends the two before it, whose tiles show their own values."""
    from oscar.core.loading import get_model

    kind, _ = get_model("catalogue", "ProductClass").objects.get_or_create(name="Book")
    partner, _ = get_model("partner", "Partner").objects.get_or_create(name="Depot")
    made = []
    for each in products:
        told = {"title": each["title"], "description": each["description"], "product_class": kind}
        product, _ = get_model("catalogue", "Product").objects.update_or_create(
            upc=each["upc"], defaults=told
        )
        held = {"price": Decimal(str(each["price"])), "num_in_stock": each["count"], "price_currency": "GBP"}
        product.stockrecords.update_or_create(partner=partner, partner_sku=each["upc"], defaults=held)
        for other in made[-2:]:
            product.primary_recommendations.get_or_create(recommendation=other)
        made.append(product)


def sitemap(request):
    from django.http import HttpResponse
    from oscar.core.loading import get_model

    paths = (each.get_absolute_url() for each in get_model("catalogue", "Product").objects.all())
    listed = "".join(f"<url><loc>{request.build_absolute_uri(path)}</loc></url>" for path in paths)
    return HttpResponse(f"<urlset>{listed}</urlset>", "text/xml")


def main(folder):
    configure(folder)
    logging.disable(logging.WARNING)  # of the missing robots.txt
    from django.apps import apps
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.db import transaction
    from django.template.autoreload import reset_loaders
    from django.urls import include, path

    urlpatterns.append(path("sitemap.xml", sitemap))
    urlpatterns.append(path("i18n/", include("django.conf.urls.i18n")))
    urlpatterns.append(path("", include(apps.get_app_config("oscar").urls[0])))
    call_command("migrate", run_syncdb=True, verbosity=0)
    server = make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=_Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stock_templates = Path(oscar.__file__).parent / "templates"
    print(json.dumps([f"http://127.0.0.1:{server.server_port}", str(stock_templates)]), flush=True)
    for line in sys.stdin:
        with transaction.atomic():
            stock(json.loads(line))
        reset_loaders()
        print("ready", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
