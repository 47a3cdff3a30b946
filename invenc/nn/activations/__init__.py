"""Invertible nonlinearities."""
