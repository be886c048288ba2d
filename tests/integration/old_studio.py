"""Label Studio's command line, for an old release's own Python to run.

Its tables are made straight from its models, which takes a fifth of the time of its migrations.
"""

import pkgutil
import sys
from functools import partial
from importlib.util import find_spec

from django.conf import settings
from django.core.management import call_command
from label_studio import server

if __name__ == "__main__":
    pkgutil.find_loader = find_spec  # for its django-environ
    sys.path.insert(0, server.LS_PATH)
    settings.MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in settings.INSTALLED_APPS}
    # Some of its models are loaded only by the checks.
    make_tables = partial(call_command, "migrate", run_syncdb=True, skip_checks=False)
    server._apply_database_migrations = make_tables
    server.main()
