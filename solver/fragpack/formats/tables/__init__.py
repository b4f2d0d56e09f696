"""Instances from tables: CSV, TSV and xlsx files, records, and data frames."""

from fragpack.formats.tables.importer import from_records, import_tables

__all__ = ["from_records", "import_tables"]
