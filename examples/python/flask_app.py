"""Flask-Limiter with a moving window on memcached.

Usage: gunicorn --preload --workers 4 flask_app:app

FLASK_RATELIMIT_STORAGE_URI and FLASK_RATELIMIT_STRATEGY choose other servers and strategies.
"""

import os

from flask import Flask
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address

import caskit.limits  # It registers caskit://.

app = Flask(__name__)
app.config["RATELIMIT_STORAGE_URI"] = "caskit://127.0.0.1:11211"
app.config["RATELIMIT_STRATEGY"] = "moving-window"
app.config.from_prefixed_env()
limiter = Limiter(
    lambda: caskit.address_subject(get_remote_address()), app=app, headers_enabled=True
)


@app.get("/search")
@limiter.limit("200/day")
def search() -> str:
    return f"served by process {os.getpid()}\n"


@app.get("/export")
@limiter.limit("3/month")
def export() -> str:
    return "exported\n"
