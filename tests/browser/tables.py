"""Small tables for the editor's page."""

import numpy as np
import pandas as pd

ODD_COLUMN = '<img src=x onerror="window.ran=1">'
ODD_LEVELS = ["<script>window.ran=1</script>", "\"double\" & 'single'", "</select><b>x"]


def loans(n_rows=400, seed=0):
    """A rare event, missing incomes, an identifier, and a date in the last column."""
    random = np.random.default_rng(seed)
    income, home = random.integers(10, 100, n_rows), random.choice(["rent", "own", "family"], n_rows)
    is_bad = random.random(n_rows) < 0.02 + 0.7 * (income < 20) + 0.1 * (home == "rent")
    return pd.DataFrame(
        {
            "loan_id": [f"L{seed}-{k:04}" for k in range(n_rows)],
            "income": np.where(random.random(n_rows) < 0.1, np.nan, income),
            "home": home,
            "age": random.integers(18, 70, n_rows),
            "status": np.where(is_bad, "bad", "good"),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, n_rows), "D"),
        }
    )


def houses(n_rows=200):
    """A number to predict, from more columns than are listed without a search box."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 4, (n_rows, 12))).add_prefix("x")
    table["area"] = random.integers(50, 250, n_rows)
    return table.assign(price=(2000 * table["area"] + random.normal(0, 20_000, n_rows)).round())


def odd_text(n_rows=90):
    level = np.resize(ODD_LEVELS, n_rows)
    outcome = np.where(level == ODD_LEVELS[0], "<b>bad</b>", "o'k")
    return pd.DataFrame({ODD_COLUMN: level, "__proto__": np.arange(n_rows) % 7, "</title><i>y": outcome})
