"""Id dropout in a team: every worker hides the very ids that one machine would.

Other draws would be as good, but on a small log they move the AUC by up to a hundredth.
"""

import torch

from recsys_core.batching import Batcher
from recsys_core.data.segments import Segments
from recsys_core.models.batch import Batch, Tensors
from recsys_core.models.embeddings import Table, with_some_unknown
from recsys_core.models.network import Network
from recsys_core.training.optimizer import tables_and_layers
from recsys_core.training.team import Share


class Hiding:
    """Takes the dropout over from the network's tables, which would see one share alone."""

    def __init__(self, network: Network, batcher: Batcher) -> None:
        self.network, self.batcher = network, Batcher(batcher.encoder, (), batcher.device)
        self.rates = {table: table.dropout for table in tables_and_layers(network)[0]}
        for table in self.rates:
            table.dropout = 0

    def whole(self, segments: Segments) -> Batch:
        """The whole batch without signals. The draws come in the order of the forward pass."""
        network, batch = self.network, self.batcher(segments)
        self._hide(network.items, batch.rows)
        for behaviour, history in zip(network.behaviours, batch.histories, strict=True):
            self._hide(behaviour.items or network.items, history.events)  # type: ignore[arg-type]
        self._hide(network.others, batch.rows)
        return batch

    def apply(self, whole: Batch, share: Share, own: Batch) -> None:
        """Give a share's batch its stretch of the whole one's ids."""
        slots = {table.slot for table in self.rates}
        own.rows.update({slot: whole.rows[slot][share.rows] for slot in slots})
        for ours, theirs, span in zip(own.histories, whole.histories, share.events, strict=True):
            ours.events.update({s: theirs.events[s][span] for s in slots & theirs.events.keys()})

    def _hide(self, embedder: torch.nn.Module, columns: Tensors) -> None:
        for table in embedder.modules():
            if isinstance(table, Table) and (rate := self.rates[table]):
                columns[table.slot] = with_some_unknown(columns[table.slot], rate)
