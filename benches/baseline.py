"""Trains a simple baseline on a release of the history pipeline, and prints its AUC on `eval`.

Usage: python3 benches/baseline.py RELEASE

It needs datasets 5.2 and scikit-learn 1.9.
"""

import sys

from datasets import load_dataset  # type: ignore[import-untyped]
from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-not-found]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-not-found]
from sklearn.metrics import roc_auc_score  # type: ignore[import-not-found]

CONFIGURATIONS = [
    ("default", ["subject", "body", "diff"], "is_security_fix"),
    ("functions", ["func"], "target"),
]

for name, columns, label in CONFIGURATIONS:
    data = load_dataset(sys.argv[1], name)
    train, held_out = (
        ["\n".join(row[it] or "" for it in columns) for row in data[split]]
        for split in ("train", "eval")
    )
    words = TfidfVectorizer(sublinear_tf=True, min_df=2)
    model = LogisticRegression().fit(words.fit_transform(train), list(data["train"][label]))
    scores = model.decision_function(words.transform(held_out))
    print(f"{name}: AUC {roc_auc_score(list(data['eval'][label]), scores):.2f}")
