"""What the hidden cells of the model pages draw on."""

import pandas as pd
from pandas.io.formats.style import Styler

import cuewise
from cuewise.comparisons.catalogue import described
from cuewise.comparisons.plots.model_graph import diagram
from cuewise.inference.registry import MODELS

pd.set_option("display.max_colwidth", None)


def graph(model: str) -> None:
    diagram([MODELS[model]])


def parameters(*learners: str) -> Styler:
    table = cuewise.catalogue().parameters
    return _shown(table[table.pop("learner").isin(learners)].drop_duplicates())


def model_parameters(model: str) -> Styler:
    return _shown(pd.DataFrame(described(each, own=True) for each in MODELS[model].parameters))


def _shown(table: pd.DataFrame) -> Styler:
    return table.style.hide().set_table_attributes("class=dataframe")
