from types import SimpleNamespace as Of

from hyperinr.studies.probe.mistakes import OTHERS, confusion_matrix, map_groups

NAMES = [f"class {number}" for number in range(200)]


def test_the_matrix_gives_shares_of_each_true_class():
    matrix = confusion_matrix(Of(confusion=[(0, 0, 3), (0, 2, 1), (5, 0, 2)]), NAMES)
    assert matrix.columns == ["class 0", "class 2", "class 5"] and matrix.is_whole
    assert matrix.rows == [("class 0", [0.75, 0.25, 0]), ("class 5", [1, 0, 0])]


def test_of_many_classes_the_matrix_shows_the_commonest_mistakes():
    pairs = [(true, true, 500) for true in range(200)] + [(true, true + 100, true) for true in range(1, 100)]
    matrix = confusion_matrix(Of(confusion=[*pairs, (99, 0, 1)]), NAMES)
    assert matrix.columns == [*NAMES[94:100], *NAMES[194:], OTHERS]
    assert dict(matrix.rows)["class 99"] == [0] * 5 + [500 / 600] + [0] * 5 + [99 / 600, 1 / 600]


def test_of_many_classes_the_map_colours_the_commonest_and_keeps_every_point():
    labels = [*range(200), *range(50, 60)]
    results, data = Of(map_labels=[[label] for label in labels]), Of(classes=NAMES, attributes=[])
    groups = map_groups(Of(map=[(float(label), -7.0) for label in labels]), results, data)
    assert [(group.name, len(group.points)) for group in groups] == [
        *((name, 2) for name in NAMES[50:60]),
        (OTHERS, 190),
    ]
    assert len({group.colour for group in groups}) == 11
    assert (groups[-1].points[0], groups[-1].points[-1]) == ([20, 500], [980, 500])
