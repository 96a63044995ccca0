"""The columns that deepchecks' check for leaks names in a table with `label`, as JSON. known_answers.py runs it.

    python benchmarks/deepchecks_scan.py TABLE.csv [PAGE.html]

It is the check of its `data_integrity` suite that compares each column with the label, under that suite's condition.
Given a page to write, it runs that whole suite instead.
"""

import json
import os
import sys

import pandas as pd

os.environ["DISABLE_LATEST_VERSION_CHECK"] = "True"


def main() -> None:
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.checks import FeatureLabelCorrelation

    table = pd.read_csv(sys.argv[1])
    categories = [name for name in table.select_dtypes(exclude="number") if name != "label"]
    data = Dataset(
        table,
        label="label",
        cat_features=categories,
        label_type="multiclass" if table["label"].nunique() > 2 else "binary",
    )
    if page := sys.argv[2:]:
        from deepchecks.tabular.suites import data_integrity

        data_integrity().run(data).save_as_html(page[0])
        return
    scores = FeatureLabelCorrelation(random_state=0).run(data).value
    print(json.dumps([name for name, score in scores.items() if score >= 0.8]))


if __name__ == "__main__":
    main()
