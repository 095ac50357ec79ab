"""How well models predict a site's own outcomes: samples in, a report out."""
