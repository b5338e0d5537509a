"""A block as plain tables, where it is a sum of them."""

from dataclasses import dataclass

import numpy as np

from bayes_spark.features.encoding import Feature
from bayes_spark.model.block import Block
from bayes_spark.model.blocks.lookup import LookupBlock
from bayes_spark.model.blocks.tree import TreeBlock
from bayes_spark.model.blocks.weighted import WeightedBlock, finite


@dataclass(frozen=True)
class Table:
    """Both arrays are (classes, codes of each feature...). The terms are evidence of `owner`."""

    features: tuple[Feature, ...]
    terms: np.ndarray
    owner: Feature
    counts: np.ndarray | None = None


def tables_of(block: Block, shared: bool = False) -> list[Table] | None:
    """With `shared`, an interaction is a table for each feature that has a share of it."""
    if isinstance(block, LookupBlock):
        whole = [(block.features[lookup.family[-1]], lookup) for lookup in block.lookups]
        return [
            Table(tuple(block.features[i] for i in own.family), own.evidence, owner, own.counts)
            for owner, own in (block.shares if shared else whole)
        ]
    if isinstance(block, TreeBlock) and not block.arcs:
        found = []
        for branch, node in zip(block.branches, block.nodes, strict=True):
            terms = node.log_lookup[:, branch.feature.translate(branch.feature.grouped)]
            detail = 0 if branch.detail is None else branch.log_detail
            found.append(Table((branch.feature,), terms + detail, branch.feature))
        return found
    if isinstance(block, WeightedBlock) and (inner := tables_of(block.block, True)) is not None:
        weights = [block.weights.get(table.owner.column, 1) for table in inner]
        pairs = zip(inner, weights, strict=True)
        return [
            Table(t.features, weight * finite(t.terms), t.owner, t.counts) for t, weight in pairs
        ]
    return None
