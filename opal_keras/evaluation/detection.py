"""A cross-validated tree ensemble that tells samples from real objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats
from sklearn.ensemble import ExtraTreesClassifier

from opal_keras.evaluation.estimates import Estimate, area_under_curve
from opal_keras.evaluation.features import SHAPE_FEATURES, Features

FOLDS = 5
TREES = 100
TWIN_DISTANCE = 0.1
MAX_TWINS = 4
MAX_TELLS = 30
# Each object both trains the detector and is scored by it, which doubles the variance of a plain AUC.
DEPENDENCE = 2.0

_CONTACT_PARTS = 12  # the largest parts, whose contacts are features pair by pair
_ABSENT = -0.5


@dataclass(frozen=True)
class Lineup:
    """n real objects and n samples of one category.

    Args:
        labels: The part names.
        real: The features of the real objects.
        generated: The features of the samples.
        groups: `[2n]`, real objects first. Objects of one group are never on both sides of a fold.
    """

    labels: Sequence[str]
    real: Features
    generated: Features
    groups: np.ndarray


@dataclass(frozen=True)
class Tell:
    """A feature that the detector leans on.

    Args:
        feature: Its name.
        importance: Its share of the ensemble's decrease in impurity.
        higher: The chance that a sample has more of it than a real object. Near 0.5, the spread differs instead.
    """

    feature: str
    importance: float
    higher: float


def related_groups(sources: Sequence[str | int], to_real: np.ndarray) -> np.ndarray:
    """Group objects that would give each other away across folds: those of one image, and near-copies of a real one.

    A sample whose real twin is in the training folds is scored as real and its twin as generated, which drags the
    AUC down. Samples that copy *each other* stay apart: repeating itself is a true fault of a generator, and in
    one group they could not be learned from. For that reason too a real object draws in only a few twins.

    Args:
        sources: `[2n]` source images, real objects first.
        to_real: `[2n, n]` distances to the real objects, infinite from an object to itself.
    """
    count = len(sources)
    nearest = to_real.argmin(axis=1)
    twins = np.flatnonzero(to_real[np.arange(count), nearest] < TWIN_DISTANCE)
    twins = twins[_position_among_equals(nearest[twins]) < MAX_TWINS]
    first: dict[str | int, int] = {}
    siblings = [first.setdefault(source, i) for i, source in enumerate(sources)]
    ends = np.r_[twins, np.arange(count)], np.r_[nearest[twins], siblings]
    links = sparse.coo_matrix((np.ones(len(ends[0])), ends), shape=(count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def detect(lineups: Sequence[Lineup], seed: int = 0) -> tuple[list[dict[str, np.ndarray]], list[Tell]]:
    """Train one detector on all the lineups, and score every object by the trees that did not see it.

    Returns:
        For each lineup, the arguments of `summarize`; and the features that the detector used most.
    """
    random = np.random.default_rng(seed)
    described = [_columns(lineup, named=len(lineups) == 1) for lineup in lineups]
    names = list(dict.fromkeys(name for columns in described for name in columns))
    sizes = [len(lineup.groups) for lineup in lineups]
    blocks = zip(described, sizes, strict=True)
    table = np.hstack([[columns.get(name, np.full(size, _ABSENT)) for name in names] for columns, size in blocks]).T
    varied = np.ptp(table, axis=0) > 0
    generated = np.concatenate([np.arange(size) >= size // 2 for size in sizes])
    category = np.repeat(np.arange(len(sizes)), sizes)
    folds = np.concatenate([(_folds(lineup.groups, random) + i) % FOLDS for i, lineup in enumerate(lineups)])

    inputs = np.column_stack([table[:, varied], category]).astype("float32")
    scores, importance = np.full(len(table), 0.5), np.zeros(inputs.shape[1])
    for fold in np.unique(folds):
        train = folds != fold
        if len(np.unique(generated[train])) < 2:
            continue
        # With equal weight on both sides of every category, the category itself says nothing.
        cells = 2 * category[train] + generated[train]
        weights = np.bincount(cells // 2)[cells // 2] / np.bincount(cells)[cells]
        forest = ExtraTreesClassifier(TREES, max_features=0.2, min_samples_leaf=2, random_state=seed + int(fold))
        forest.fit(inputs[train], generated[train], weights)
        scores[~train] = forest.predict_proba(inputs[~train])[:, 1]
        importance += sum(tree.feature_importances_ for tree in forest.estimators_) / (FOLDS * TREES)

    tells = [
        Tell(names[column], float(used), float(_wins(*_present(table[:, column], generated)).mean()))
        for column, used in zip(np.flatnonzero(varied), importance[:-1], strict=True)
        if all(map(len, _present(table[:, column], generated)))
    ]
    values = [_verdicts(scores[category == i], lineup.groups) for i, lineup in enumerate(lineups)]
    return values, sorted(tells, key=lambda tell: -tell.importance)[:MAX_TELLS]


def summarize(wins: np.ndarray, residuals: np.ndarray, group_residuals: np.ndarray) -> Estimate:
    """The AUC. Its interval widens as far as the real objects of one group are scored alike.

    Args:
        wins: For each sample, the share of its category's real objects that it looks more generated than.
        residuals: The like for each real object, less the category's mean.
        group_residuals: For each real object, the sum of the residuals of its group.
    """
    kinship = max(float(residuals @ group_residuals / (residuals @ residuals + 1e-9)), 1.0)
    return area_under_curve(wins, DEPENDENCE * (1 + kinship) / 2)


def _verdicts(scores: np.ndarray, groups: np.ndarray) -> dict[str, np.ndarray]:
    real, generated = np.split(scores, 2)
    own, residuals = groups[: len(real)], _wins(generated, real)
    residuals -= residuals.mean()
    return {"wins": _wins(real, generated), "residuals": residuals, "group_residuals": np.bincount(own, residuals)[own]}


def _present(column: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return column[~generated & (column != _ABSENT)], column[generated & (column != _ABSENT)]


def _wins(real: np.ndarray, generated: np.ndarray) -> np.ndarray:
    ordered = np.sort(real)
    return (np.searchsorted(ordered, generated, "left") + np.searchsorted(ordered, generated, "right")) / 2 / len(real)


def _position_among_equals(values: np.ndarray) -> np.ndarray:
    return stats.rankdata(values, "ordinal") - stats.rankdata(values, "min")


def _folds(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Deal the groups, largest first, to the fold that has least of what they hold, so that folds stay balanced."""
    held = np.zeros((groups.max() + 1, 2), int)  # real objects and samples in each group
    np.add.at(held, (groups, np.arange(len(groups)) * 2 // len(groups)), 1)
    filled, fold_of = np.zeros((FOLDS, 2), int), np.zeros(len(held), int)
    for group in np.lexsort((random.random(len(held)), -held.sum(axis=1))):
        fold_of[group] = (filled @ held[group]).argmin()
        filled[fold_of[group]] += held[group]
    return fold_of[groups]


def _columns(lineup: Lineup, named: bool) -> dict[str, np.ndarray]:
    """Each feature as a rank within the category, blind to which side an object is on.

    Categories that share a detector share its columns, their parts matched by size instead of by name.
    """
    shapes = np.concatenate([lineup.real.shapes, lineup.generated.shapes])
    contacts = np.concatenate([lineup.real.contacts, lineup.generated.contacts])
    total = np.nansum(shapes[:, 1:, 0], axis=0)
    order = np.argsort(-total, kind="stable")[: np.count_nonzero(total)]
    names = [lineup.labels[part] if named else f"part {place} by size" for place, part in enumerate(order, 1)]
    features = (*SHAPE_FEATURES, "outline on background", "parts touched")
    touched = np.ceil(contacts[:, order, 1:]).sum(axis=2, keepdims=True)
    parts = _ranks(np.concatenate([shapes[:, order + 1], contacts[:, order, :1], touched], axis=2))

    columns = dict(zip((f"silhouette: {name}" for name in SHAPE_FEATURES), _ranks(shapes[:, 0]).T, strict=True))
    columns["number of parts"] = _ranks(np.isfinite(parts[..., 0]).sum(axis=1))
    summaries = {
        "mean over parts": np.nanmean(parts, axis=1),
        "least over parts": np.nanmin(parts, axis=1),
        "most over parts": np.nanmax(parts, axis=1),
        "unusualness over parts": 2 * np.nanmean(np.abs(parts - 0.5), axis=1),
    }
    for name, block in (*summaries.items(), *zip(names, parts.transpose(1, 0, 2), strict=True)):
        columns.update(zip((f"{name}: {feature}" for feature in features), block.T, strict=True))
    largest = order[:_CONTACT_PARTS]
    pairs = _ranks(contacts[:, largest][:, :, largest + 1])
    for a, b in zip(*np.tril_indices(len(largest), -1), strict=True):
        columns[f"{names[a]}: outline on {names[b]}"] = pairs[:, a, b]
    return {name: np.nan_to_num(column, nan=_ABSENT) for name, column in columns.items()}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks along the first axis, scaled into (0, 1). NaN stays NaN."""
    missing = np.isnan(values)
    ranks = stats.rankdata(np.where(missing, np.inf, values), axis=0)
    return np.where(missing, np.nan, ranks / (1 + (~missing).sum(axis=0)))
