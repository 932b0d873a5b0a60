"""A Django REST framework site whose only trace of caskit is the throttle's name."""

import os
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["site"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="for tests",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    CACHES={
        "default": {
            "BACKEND": "django.core.cache.backends.memcached.PyMemcacheCache",
            "LOCATION": os.environ["MEMCACHED"],
        }
    },
    REST_FRAMEWORK={
        "DEFAULT_THROTTLE_CLASSES": ["caskit.drf.AnonRateThrottle"],
        "DEFAULT_THROTTLE_RATES": {"anon": "100/hour"},
    },
)
application = get_wsgi_application()

# The framework reads the settings when it is imported.
from rest_framework import decorators, response  # noqa: E402


def worker(request: Any) -> Any:
    return response.Response(os.getpid())


urlpatterns = [path("", decorators.api_view()(worker))]
