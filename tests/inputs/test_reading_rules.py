"""A model reads its missing codes and merged spellings alike, in whatever form the rows come."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import sapwood

RULES = {"income": {"missing_codes": (-999,)}, "city": {"spellings": (("paris ", "Paris"),)}}
CLEAN = pd.DataFrame({"income": [10, 60, np.nan] * 4, "city": ["Paris", "Rome"] * 6})
WRITTEN = CLEAN.fillna(-999).replace("Paris", "paris ")
FORMS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "array": lambda table: table.to_numpy(),
    "few rows": lambda table: table[:6],
    "records": lambda table: table.to_dict("records"),
    "dask": lambda table: dd.from_pandas(table, 2),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("names", [["income"], ["income", "city"]])
def test_every_form_of_table(form, names):
    model = sapwood.CARTRegressor(prune=False).fit(CLEAN[names], np.arange(12) % 6)
    schema, expected = model.tree_.schema, model.predict(CLEAN[names])
    columns = tuple(replace(column, **RULES[column.name]) for column in schema.columns)
    model.tree_ = replace(model.tree_, schema=replace(schema, columns=columns))
    written = WRITTEN[names].copy()
    found = np.asarray(model.predict(FORMS[form](written)))
    np.testing.assert_array_equal(found, expected[: len(found)])
    pd.testing.assert_frame_equal(written, WRITTEN[names])
