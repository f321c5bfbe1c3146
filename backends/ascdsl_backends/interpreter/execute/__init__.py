"""Execution: carries out the steps of each row on the modelled memories."""
