"""Learn how large the categories are beside one another, from objects that share an image."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from opal_keras.data.preparation.pieces import Pieces
from opal_keras.taxonomy import Taxonomy

DOUBT = 1.0  # draws a size towards 1 as strongly as two images of a pair would draw it elsewhere


def learn_sizes(taxonomy: Taxonomy, pieces: Pieces, objects: np.ndarray, category: np.ndarray) -> Taxonomy:
    """The taxonomy with each category's `size`, from `objects` of `pieces` and their positions in the taxonomy.

    An object's log length is taken as its category's plus its image's, which stands for the distance and the
    resolution. Least squares solves for both. An object that its image cuts off does not count.
    """
    whole = np.array([dict(pieces.attributes[i]).get("truncated") != "true" for i in objects])
    known = whole & (pieces.length[objects] > 0)
    if not known.any():
        return taxonomy
    objects, category, length = objects[known], category[known], np.log(pieces.length[objects[known]], dtype="float64")
    image = np.unique([pieces.sources[i] for i in objects], return_inverse=True)[1]
    counts = sparse.csr_array((np.ones(len(image)), (image, category)), (image.max() + 1, len(taxonomy)))
    crowd = np.bincount(image)
    # The normal equations, with each image's term taken out.
    matrix = np.diag(counts.sum(0) + DOUBT) - (counts.T @ (counts / crowd[:, None])).toarray()
    excess = np.bincount(category, length - (np.bincount(image, length) / crowd)[image], len(taxonomy))
    sizes = np.exp(np.linalg.solve(matrix, excess)).round(2).clip(0.01).tolist()
    return replace(taxonomy, categories=tuple(replace(c, size=size) for c, size in zip(taxonomy, sizes, strict=True)))
