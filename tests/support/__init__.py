"""Servers, processes and wire formats that the tests share."""
