"""Pictures of data and of fitted models. They need matplotlib: `pip install fastml-numba[plot]`.

Each function draws on `ax`, or on a new figure, and returns the Axes. A pipeline is drawn in the
space that its last step sees, and a search by its best estimator.
"""

from fastml.plot._anomalies import anomaly_scores
from fastml.plot._c45 import c45_tree
from fastml.plot._components import biplot, scree
from fastml.plot._contours import gaussian_contours
from fastml.plot._curves import bandwidth_curve, n_clusters_curve, n_neighbors_curve
from fastml.plot._dendrogram import dendrogram
from fastml.plot._histogram import histogram
from fastml.plot._images import component_images
from fastml.plot._isolation import isolation_tree
from fastml.plot._map import labelled_map

__all__ = [
    "anomaly_scores",
    "bandwidth_curve",
    "biplot",
    "c45_tree",
    "component_images",
    "dendrogram",
    "gaussian_contours",
    "histogram",
    "isolation_tree",
    "labelled_map",
    "n_clusters_curve",
    "n_neighbors_curve",
    "scree",
]
