"""servedby tells you whether the model you asked for is the model that answered.

The public interface is the command line, the config file, the admin routes and the metrics.
Every Python module in this package is internal.
"""
