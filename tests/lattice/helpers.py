import numpy as np

from hmmseg.lattice.lanes import Lattice


def build_lattice(edges):
    return Lattice(len(edges), np.zeros(edges.shape[1:3], edges.dtype), lambda a, b: edges[a:b])
