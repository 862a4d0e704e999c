"""The matrix product of a network's layer."""

import numpy as np

from riskglass.core.records import Floats

# A multiple of the number of rows that any BLAS kernel takes at once.
TILE = 96


def affine(x: Floats, weight: Floats, bias: Floats) -> Floats:
    """x @ weight + bias, in which a row's result does not depend on the other rows.

    BLAS chooses its order of summing by the matrix's shape, so it is always given one shape.
    """
    rows, width = x.shape
    tiles = -(-rows // TILE)
    padded = np.empty((tiles * TILE, width))
    padded[:rows], padded[rows:] = x, 0
    product = padded.reshape(tiles, TILE, width) @ weight
    result: Floats = product.reshape(tiles * TILE, len(bias))[:rows]
    result += bias
    return result
