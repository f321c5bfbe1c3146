"""Calls on whole tiles that hide the strides, and the differences between the chips."""

from ascdsl import exports
from ascdsl.tiles.matrices import load_matrix as load_matrix
from ascdsl.tiles.rows import by_row as by_row

exports.declare(globals())
