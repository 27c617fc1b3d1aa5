"""The options of an export."""

from collector.options.release import ExportOptions as ExportOptions
