"""Importers. Each kind of source becomes a table, and one path leads from tables to records."""

from priors.importers.batch import Batch
from priors.importers.recognition import import_source

__all__ = ["Batch", "import_source"]
