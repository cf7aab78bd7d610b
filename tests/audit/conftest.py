import pytest


@pytest.fixture
def found(site):
    """The findings of one rule in the site's database."""

    def run(rule, *tables, **options):
        with site.connect() as db:
            return [finding for finding in db.audit(*tables, **options).findings if finding.rule == rule]

    return run
