import pkgutil
import subprocess
import sys
from importlib import import_module

from IPython.core.formatters import HTMLFormatter

import fineness_lab as fl
from fineness_lab.displayable import Displayable, Plottable, card_of, plot_of, show
from fineness_lab.experiments.comparison.thresholds import Tabulated


def result_types():
    for module in pkgutil.walk_packages(fl.__path__, "fineness_lab."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    found, waiting = set(), [Displayable]
    while waiting:
        found.add(cls := waiting.pop())
        waiting += cls.__subclasses__()
    ours = {cls for cls in found if cls.__module__.startswith("fineness_lab.")}
    return ours - {Displayable, Plottable}


def test_each_type_of_result_has_its_views_in_the_module_of_its_area():
    for cls in set(result_types()) - {Tabulated}:  # only its subclasses are made
        for view in (card_of, plot_of) if issubclass(cls, Plottable) else (card_of,):
            show(id, cls.__new__(cls))
            home = view.dispatch(cls).__module__.split(".")
            assert home[1] == "display", (cls, view)
            assert any(home[2] in base.__module__.split(".") for base in cls.__mro__), (cls, view)


def test_a_new_type_shows_as_text_until_it_registers_a_card(capsys):
    class Tally(Displayable):
        pass

    assert HTMLFormatter()(Tally()) is None
    assert capsys.readouterr() == ("", "")
    card_of.register(Tally, lambda _: "<p>3</p>")
    assert HTMLFormatter()(Tally()) == "<p>3</p>"


def test_the_card_of_an_estimate_loads_no_other_area():
    script = (
        "import sys, fineness_lab as fl;"
        "assert 'interval' in fl.Estimate.from_samples([1, 4, 2] * 9)._repr_html_();"
        "assert not {'pandas', 'matplotlib', 'fineness_lab.experiments'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
