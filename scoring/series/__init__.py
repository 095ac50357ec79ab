"""From a chart's findings to each nodule's history and growth."""
