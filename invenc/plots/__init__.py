"""Bokeh figures that are built once and then follow a slider or a run through `update`."""
