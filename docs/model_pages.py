"""What the hidden cells of the model pages draw on."""

import pandas as pd
from pandas.io.formats.style import Styler

import cuewise
from cuewise.comparisons.plots.model_graph import diagram
from cuewise.inference.registry import MODELS

pd.set_option("display.max_colwidth", None)


def graph(model: str) -> None:
    diagram([MODELS[model]])


def parameters(*learners: str) -> Styler:
    table = cuewise.catalogue().parameters
    table = table[table.pop("learner").isin(learners)].drop_duplicates()
    return table.style.hide().set_table_attributes("class=dataframe")
