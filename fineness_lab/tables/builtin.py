"""The real data sets that ship with scikit-learn, each with a `target` column."""

import pandas as pd

BUILTIN = ("breast_cancer", "wine", "diabetes", "digits")


def builtin_table(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    if name in ("breast_cancer", "wine"):
        return bunch.frame.assign(target=bunch.target_names[bunch.target])
    return bunch.frame
