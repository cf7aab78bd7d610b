import json
import shlex

import pytest


@pytest.fixture
def found(site):
    """The findings of one rule in the site's database."""

    def run(rule, *tables, **options):
        with site.connect() as db:
            return [finding for finding in db.audit(*tables, **options).findings if finding.rule == rule]

    return run


@pytest.fixture
def mend(site, cli):
    """Run a finding's command as a shell would read it, and carry out the migration. Returns the changes planned."""

    def run(finding):
        _, verb, _, *arguments = shlex.split(finding.command)  # a server's URL is shown without its password
        folder = site.folder / "mended"
        planned = cli(verb, site.target, "-o", folder, "--format", "json", *arguments)
        assert planned.status == 0, planned.err
        assert cli("apply", site.target, folder, "--finish").status == 0
        return [change for plan in json.loads(planned.out)["plans"] for change in plan["changes"]]

    return run
