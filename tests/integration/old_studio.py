"""Label Studio's command line, for an old release's own Python to run.

Its tables are made straight from its models, which takes a fifth of the time of its migrations.
"""

import sys

from django.conf import settings
from django.core.management import call_command
from label_studio import server

if __name__ == "__main__":
    sys.path.insert(0, server.LS_PATH)
    settings.MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in settings.INSTALLED_APPS}
    server._apply_database_migrations = lambda: call_command("migrate", run_syncdb=True)
    server.main()
