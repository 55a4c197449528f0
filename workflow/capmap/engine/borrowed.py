"""What capmap takes from bergson, whose import would replace the program's logging with its own, on stdout."""

import logging

_handlers, _level = logging.root.handlers, logging.root.level
logging.root.handlers = []  # or bergson would close them
try:
    from bergson.collector.collector import create_module_projection_matrix
    from bergson.hessians.inversion import invert_psd_matrix
    from bergson.utils.math import compute_lambda
finally:
    logging.root.handlers = _handlers
    logging.root.setLevel(_level)

__all__ = ["compute_lambda", "create_module_projection_matrix", "invert_psd_matrix"]
