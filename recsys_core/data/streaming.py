"""From an epoch's parts to its batches."""

from collections.abc import Iterable, Iterator

from recsys_core.data.segments import Segments


def even_batches(parts: Iterable[Segments], size: int) -> Iterator[Segments]:
    """Batches of about `size` rows. A part's last one is filled from the next part.

    Adam steps as far on a short batch as on a full one, so one in every part would cost accuracy.
    """
    last: Segments | None = None
    for part in parts:
        if last is not None:
            fill = int(part.rows.offsets[:-1].searchsorted(size - last.samples))
            last = Segments.concatenate([last, part.slice(0, fill)])
            part = part.slice(fill, len(part))
        for batch in part.split(size):
            if last is not None:
                yield last
            last = batch
    if last is not None:
        yield last
