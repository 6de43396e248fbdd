"""A DataFrame of results, whose cells hold the names that users chose."""

import pandas as pd


class NamedRows(pd.DataFrame):
    """Shows as any DataFrame does, but keeps MathJax away from names that hold dollar signs."""

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f'<div class="mathjax_ignore tex2jax_ignore">{table}</div>'
