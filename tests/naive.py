"""The obvious float64 versions of the algorithms. They import nothing from the product."""

import numpy as np


def costs(X, prototypes, metric="euclidean", feature_weights=None):
    """Rows x prototypes costs, added in column order, with blanks left out."""
    X, prototypes = np.asarray(X, np.float64), np.asarray(prototypes, np.float64)
    weights = np.ones(X.shape[1]) if feature_weights is None else feature_weights
    total, own, other = np.zeros((3, len(X), len(prototypes)))
    for column, weight in enumerate(weights):
        seen = ~np.isnan(X[:, column, None])
        x, c = np.where(seen, X[:, column, None], 0), np.where(seen, prototypes[:, column], 0)
        if metric == "cosine":
            total, own, other = total + weight * x * c, own + weight * x * x, other + weight * c * c
        else:
            total += weight * (np.abs(x - c) if metric == "manhattan" else (x - c) ** 2)
    if metric == "cosine":
        lengths = np.sqrt(other) * np.sqrt(own)
        return np.maximum(1 - total / np.where(lengths > 0, lengths, np.inf), 0)
    return total


def nearest(X, prototypes, metric="euclidean", feature_weights=None):
    return costs(X, prototypes, metric, feature_weights).argmin(axis=1)


def lloyd(X, centres, n_iter, metric="euclidean", feature_weights=None):
    """Centres and labels after `n_iter` iterations, or None if a cluster ran empty."""
    X, centres = np.asarray(X, np.float64), np.array(centres, np.float64)
    weights = 1 if feature_weights is None else feature_weights

    def unit(points):
        return points / np.sqrt((weights * points**2).sum(axis=-1, keepdims=True))

    for _ in range(n_iter):
        labels = nearest(X, centres, metric, feature_weights)
        for j in range(len(centres)):
            members = X[labels == j]
            if np.isnan(members).all(axis=0).any():
                return None
            if metric == "cosine":
                centres[j] = unit(unit(members).mean(axis=0))
            else:
                centres[j] = (np.nanmedian if metric == "manhattan" else np.nanmean)(
                    members, axis=0
                )
    return centres, nearest(X, centres, metric, feature_weights)


def grid_distances(shape, topology, toroidal):
    """Units x units distances; on a torus, to the nearest of the nine copies of the map."""
    height, shift = (3**0.5 / 2, 0.5) if topology == "hexagonal" else (1, 0)
    points = np.array([(c + shift * (r % 2), r * height) for r, c in np.ndindex(shape)])
    turns = (-1, 0, 1) if toroidal else (0,)
    copies = [
        points + np.array([a * shape[1], b * shape[0] * height]) for a in turns for b in turns
    ]
    return np.min([np.linalg.norm(points[:, None] - copy, axis=2) for copy in copies], axis=0)


def pull(distances, neighborhood, sigma):
    return {
        "gaussian": np.exp(-(distances**2) / (2 * sigma**2)),
        "bubble": 1.0 * (distances <= sigma + 1e-9),
        "triangle": np.maximum(1 - distances / sigma, 0),
        "epanechnikov": np.maximum(1 - (distances / sigma) ** 2, 0),
    }[neighborhood]


def batch_som(X, codebook, distances, neighborhood, sigmas, metric, feature_weights):
    codebook = codebook.copy()
    for sigma in sigmas:
        pulls = pull(distances, neighborhood, sigma)[nearest(X, codebook, metric, feature_weights)]
        sums, weights = pulls.T @ np.nan_to_num(X), pulls.T @ ~np.isnan(X)
        codebook[weights > 0] = sums[weights > 0] / weights[weights > 0]
    return codebook


def online_som(rows, codebook, distances, neighborhood, sigmas, rates, metric, feature_weights):
    codebook = codebook.copy()
    for row, sigma, rate in zip(rows, sigmas, rates, strict=True):
        winner = nearest([row], codebook, metric, feature_weights)[0]
        pulls = rate * pull(distances[winner], neighborhood, sigma)
        codebook += pulls[:, None] * np.nan_to_num(row - codebook)
    return codebook


def mixture_probabilities(X, feature_weights, origin, axes, log_shares, means, precisions):
    """Rows x parts probabilities, from each part's Gaussian on all features, cut down to the known.

    Each direction off the axes has the parts' mean variance along the last axis.
    """
    basis, covariances = axes / np.sqrt(feature_weights), np.linalg.inv(precisions)
    residual = covariances[:, -1, -1].mean() * (np.eye(len(origin)) - basis.T @ basis)
    scores = np.tile(log_shares, (len(X), 1))
    for row, cells in enumerate((X - origin) * np.sqrt(feature_weights)):
        known = ~np.isnan(cells)
        for part, mean in enumerate(means):
            covariance = (basis.T @ covariances[part] @ basis + residual)[known][:, known]
            offset = (cells - mean @ basis)[known]
            scores[row, part] -= offset @ np.linalg.solve(covariance, offset) / 2
            scores[row, part] -= np.linalg.slogdet(covariance)[1] / 2
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def em(X, weights, labels, rounding, pooling, ridge, n_rounds):
    """Shares, means and covariances after `n_rounds` of regularised EM from a labelling."""
    n_columns = X.shape[1]
    memberships = np.eye(labels.max() + 1)[labels].T * weights
    for _ in range(n_rounds):
        counts = memberships.sum(axis=1)
        means = [np.average(X, axis=0, weights=own) for own in memberships]
        spreads = [np.cov(X.T, aweights=own, ddof=0) for own in memberships]
        pooled = np.average(spreads, axis=0, weights=counts)
        ball = np.eye(n_columns) * pooled.diagonal().mean()
        covariances, densities = [], []
        for count, mean, spread in zip(counts, means, spreads, strict=True):
            own = np.average([spread, pooled], axis=0, weights=[count, n_columns])
            own = (1 - ridge) * ((1 - pooling) * own + pooling * pooled) + ridge * ball + rounding
            distances = [offset @ np.linalg.solve(own, offset) for offset in X - mean]
            densities.append(count * np.exp(-np.array(distances) / 2) / np.linalg.det(own) ** 0.5)
            covariances.append(own)
        memberships = densities / np.sum(densities, axis=0) * weights
    return counts / counts.sum(), np.array(means), np.array(covariances)


def neighbour_links(X, weights, n_neighbours):
    """Each row's neighbours, its mean squared distance to them, and the rows x rows links."""
    lengths = costs(X, X) + np.diag(np.full(len(X), np.inf))
    neighbours = lengths.argsort(axis=1)[:, :n_neighbours]
    radii = np.take_along_axis(lengths, neighbours, axis=1).mean(axis=1)
    links = np.zeros_like(lengths)
    for i, near in enumerate(neighbours):
        for j in near:
            nearness = np.exp(-2 * min(lengths[i, j] / min(radii[i], radii[j]), 6))
            links[i, j] = weights[i] * nearness / (np.median(radii) + max(radii[i], radii[j]))
    return neighbours, radii, links / links.sum()


def density_cuts(neighbours, radii, links, n_climbed, stray, power):
    """Each labelling from the peaks down to one cluster, with every sum made afresh."""

    def peak(row):
        denser = [other for other in neighbours[row, :n_climbed] if radii[other] < radii[row]]
        return peak(denser[0]) if denser else row

    labels, links = np.array([peak(row) for row in range(len(radii))]), links + links.T
    yield labels
    while len(groups := set(labels)) > 1:
        merges = []
        for own in groups:
            ties = links[labels == own].sum(axis=0)
            link, other = max((ties[labels == other].sum(), other) for other in groups - {own})
            merges.append(((link + 2 * stray / len(radii)) / ties.sum() ** power, own, other))
        _, own, other = max(merges)
        labels = np.where(labels == own, other, labels)
        yield labels


def least_rise(X, weights, members, metric, feature_weights):
    """For each row, the cluster whose inertia it would raise least. A member is (rows, weights)."""

    def inertia(rows, own):
        centre = np.average(rows, axis=0, weights=own)
        return own @ costs(rows, [centre], metric, feature_weights)[:, 0]

    def rise(row, weight, rows, own):
        return inertia(np.vstack([rows, row]), np.append(own, weight)) - inertia(rows, own)

    pairs = zip(X, weights, strict=True)
    return np.array([np.argmin([rise(*pair, *own) for own in members]) for pair in pairs])
