import pytest

POINTS = [(2, 1), (2, 4), (5, 4), (5, 8), (9, 8), (9, 11)]
CLASSES = [(1, 2), (2, 3), (2, 4), (3, 5), (1, 4)], [(5, 4), (5, 6), (4, 6), (5, 7), (3, 6)]


@pytest.fixture
def points(site):
    """The lecture notes' six points."""
    site.create("points", {"x": "INTEGER", "y": "INTEGER"}, POINTS)
    return site


@pytest.fixture
def classes(site):
    """The lecture notes' two classes, which a line separates."""
    rows = [(*point, y) for y, members in enumerate(CLASSES) for point in members]
    site.create("classes", {"x1": "INTEGER", "x2": "INTEGER", "y": "INTEGER"}, rows)
    return site
