"""The ledger's metadata, with every table in it. A table joins it when its module is imported."""

from importlib import import_module

from tests.support.manual import ROOT
from trimtab.ledger.tables import metadata as metadata

for path in (*ROOT.glob("src/trimtab/*/tables.py"), *ROOT.glob("services/*/trimtab/*/tables.py")):
    import_module(f"trimtab.{path.parent.name}.tables")
