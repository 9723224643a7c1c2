"""The arguments that give a plan its points, the cell that those are in, and their indices."""

from typing import NamedTuple

import numpy as np

from ._arrays import Array, leading_kind
from ._batch import Batch, check_batching
from ._cell import lattice_vectors
from ._kinds import NUMPY, Shape
from ._library import Input
from ._units import Unit


def _count(points: Array, letter: str) -> int:
    if len(points.shape) != 2 or points.shape[1] != 3:
        raise points.wrong_shape(f"({letter}, 3)")
    return points.shape[0]


def _per_point(lengths: Array, count: int) -> Array:
    if not lengths.shape:
        return Array.of(lengths.name, np.full(count, float(lengths.as_kind(NUMPY))))
    if lengths.shape != (count,):
        raise lengths.wrong_shape(f"({count},) or one length")
    return lengths


def _global_indices(indices: object, count: int) -> Input:
    array = Array.of("indices", indices)
    if array.shape != (count,):
        raise array.wrong_shape((count,))
    if array.dtype.kind not in "iu" and count:
        raise ValueError(f"indices: expected integers, not {array.data.dtype}")
    return Array(array.name, NUMPY, array.as_kind(NUMPY)).as_input(indices=True)


class Counts(NamedTuple):
    sources: int
    targets: int | None  # if they are separate
    systems: Shape  # (B,) for a batch, and else ()


class Points:
    def __init__(
        self,
        positions: object,
        targets: object,
        softening: object,
        target_softening: object,
        cell: object,
        indices: object,
        unit: Unit | None,
        on_host: bool,
        batching: tuple[object, object, object] = (None, None, None),
    ) -> None:
        """Lengths are converted to `unit`, or else to that of the positions. `batching` has the arguments
        batch, batch_size and periodic."""
        self.sources = Array.of("positions", positions, has_dimension=True)
        self.targets = Array.optional("targets", targets, has_dimension=True)
        vectors = Array.optional("cell", cell, has_dimension=True)
        lengths = Array.optional("softening", softening, has_dimension=True)
        target_lengths = Array.optional("target_softening", target_softening, has_dimension=True)
        self.unit = unit or self.sources.unit
        for array in self.sources, self.targets, vectors, lengths, target_lengths:
            if array:
                array.convert(self.unit, "the positions")
                if on_host:
                    array.fetch_if_foreign()

        self.n_sources = _count(self.sources, "N")
        batch, size, periodic = batching
        systems = Array.optional("batch", batch)
        check_batching(systems is not None, size is not None, self.targets is not None)
        if systems and on_host:
            systems.fetch_if_foreign()
        self.batch = systems and Batch(systems, size, vectors, periodic, self.n_sources)
        self.cell = lattice_vectors(vectors) if vectors and not systems else None
        self.indices = None if indices is None else _global_indices(indices, self.n_sources)
        self.n_targets = _count(self.targets, "M") if self.targets else None
        if target_lengths and not self.targets:
            raise ValueError("target_softening: there are no targets; the sources' lengths are `softening`")

        self.common_length = 0.0
        if lengths and not lengths.shape:
            self.common_length, lengths = float(lengths.as_kind(NUMPY)), None
        self.source_lengths = lengths and _per_point(lengths, self.n_sources)
        self.target_lengths = target_lengths and _per_point(target_lengths, self.n_targets or 0)
        self.kind = leading_kind(
            (self.sources, self.targets, self.source_lengths, self.target_lengths, systems)
        )
        self.counts = Counts(self.n_sources, self.n_targets, (self.batch.count,) if self.batch else ())

    def arguments(self) -> tuple[object, ...]:
        """Of farsum_set_batch if there is a batch, and else of farsum_set_softened_points."""
        sources = self.sources.as_input(1)
        lengths = self.source_lengths.as_input() if self.source_lengths else None
        if self.batch:
            return (self.batch.argument(sources, lengths),)
        return (
            self.n_sources,
            sources,
            lengths,
            self.n_targets or 0,
            self.targets and self.targets.as_input(1),
            self.target_lengths and self.target_lengths.as_input(),
        )
