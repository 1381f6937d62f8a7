"""Importers. Each kind of source becomes a table, and one path leads from tables to records."""

from priors.record.importers.batch import Batch
from priors.record.importers.recognition import import_source

__all__ = ["Batch", "import_source"]
