from causalshift.reports.charts import errors_chart


def test_mistakes_that_leave_the_shown_classes_are_still_counted():
    confusion = [[f"c{number}", "c99", 30 - number] for number in range(25)]
    fig = errors_chart([{"confusion": confusion, "reliability": [{"n": 9, "confidence": 0.5, "accuracy": 0.0}]}])
    panel = fig.axes[0]
    assert panel.get_xticklabels()[-1].get_text() == "any other"
    assert [int(cell.get_text()) for cell in panel.texts] == list(range(30, 10, -1))
