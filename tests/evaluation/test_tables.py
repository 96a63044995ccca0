import numpy as np
import pandas as pd

from causalshift.reports.tables import accuracy_table, latex, markdown, rule_tables
from causalshift.stats.metrics import merge_classes


def results(method="erm", selection="val_accuracy", primary=1):
    rows = [("a", 0, 0.5, 1), ("a", 1, 0.7, 1), ("b", 0, 0.9, 1), ("b", 1, 0.7, 1), ("z", 0, 1, 0), ("z", 1, 1, 0)]
    table = pd.DataFrame(rows, columns=["test_set", "seed", "accuracy", "shifted"])
    return table.assign(method=method, holdout="none", selection=selection, primary=primary)


def test_cells_by_hand_with_the_familiar_set_outside_the_mean():
    table = accuracy_table(pd.concat([results(), results("partial").iloc[:1]]))
    assert table.to_dict("list") == {
        "Method": ["erm", "partial"],
        "z": ["100.0 ± 0.0", "n/a"],
        "a": ["60.0 ± 10.0", "50.0"],
        "b": ["80.0 ± 10.0", "n/a"],
        "Mean": ["70.0 ± 0.0", "n/a"],
    }


def test_settings_chosen_on_test_data_are_marked_under_every_rule():
    rows = [results(), results("peek", "oracle"), results("peek", "swad, oracle", 0), results("erm", "oracle", 0)]
    tables = [table["Method"].tolist() for _, table in rule_tables(pd.concat(rows))]
    assert tables == [["erm", "peek (oracle)"], ["peek (oracle)"], ["erm"]]


def test_names_stay_text():
    table = pd.DataFrame([[r"[a]_b|<i>&\x%", "1.0 ± 2.0"]], columns=["Method", "#1"])
    assert markdown(table).splitlines()[2] == r"| \[a\]\_b\|\<i\>\&\\x% | 1.0 ± 2.0 |"
    lines = latex(table, "50%").splitlines()
    assert r"{[}a]\_b\textbar{}\textless{}i\textgreater{}\&\textbackslash{}x\% & 1.0 $\pm$ 2.0 \\" in lines
    assert {r"\caption{50\%}", r"Method & \#1 \\"} <= set(lines)


def test_merged_classes_add_up_before_the_argmax():
    merged, names = merge_classes(np.array([[0.25, 0.4, 0.35]]), ("c", "e", "n"), {"not e": ("n", "c")})
    assert dict(zip(names, merged[0], strict=True)) == {"e": 0.4, "not e": 0.6}
