"""torch-rechub and DeepCTR-Torch, trained on the rows that `recsys export` writes.

Both get the user, the item, its category and the histories of the last two, with embeddings of 16,
attention 80-40 and a tower of 200-80, and ReLU, their fastest activation, where there is a choice.
"""

import sys
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import Mock

import pyarrow.parquet as pq
import torch
from torch import Tensor

from recsys_core import metrics
from recsys_core.data.storage import to_numpy

LIBRARIES = ("torch-rechub", "DeepCTR-Torch")
BATCH, EMBEDDING, ATTENTION, TOWER = 1024, 16, [80, 40], [200, 80]
_FOLLOWED = ["item", "category"]

Rows = dict[str, Tensor]


@dataclass
class Samples:
    train: Rows
    valid: Rows
    test: Rows

    @classmethod
    def read(cls, folder: Path) -> "Samples":
        def rows(split: str) -> Rows:
            table = pq.read_table(folder / f"{split}.parquet")
            arrays = {name: to_numpy(table[name].combine_chunks()) for name in table.column_names}
            return {name: torch.from_numpy(values).long() for name, values in arrays.items()}

        return cls(rows("train"), rows("valid"), rows("test"))

    def everywhere(self, name: str) -> Tensor:
        """Every value of a column and of its history."""
        splits = (self.train, self.valid, self.test)
        columns = [rows[c] for rows in splits for c in (name, f"hist_{name}") if c in rows]
        return torch.cat([column.flatten() for column in columns])


class Peer:
    """One library's DIN or DIEN. The DIENs have the AUGRU and its auxiliary loss."""

    def __init__(self, library: str, kind: str, samples: Samples, rate: float = 1e-3) -> None:
        torch.manual_seed(0)
        self.library, self.kind, self.samples = library, kind, samples
        self.codes = {n: int(samples.everywhere(n).max()) + 1 for n in ("user", *_FOLLOWED)}
        self.categories = torch.zeros(self.codes["item"], dtype=torch.long)
        self.categories[samples.everywhere("item")] = samples.everywhere("category")
        self.network = self._rechub() if library == "torch-rechub" else self._deepctr()
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=rate)

    def batches(self, rows: Rows, order: Tensor | None = None) -> Iterator[Rows]:
        order = torch.arange(len(rows["item"])) if order is None else order
        for chosen in order.split(BATCH):
            batch = {name: column[chosen] for name, column in rows.items()}
            if self.kind == "dien":
                sampled = torch.randint_like(batch["hist_item"], 1, self.codes["item"])
                sampled[batch["hist_item"] == 0] = 0
                batch |= {"neg_hist_item": sampled, "neg_hist_category": self.categories[sampled]}
                batch["hist_len"].clamp_(min=1)  # DeepCTR-Torch cannot take an empty history
            yield batch

    def epoch(self) -> Iterator[tuple[int, float]]:
        """Each step's samples and seconds. Assembling the batch is not counted against a peer."""
        self.network.train()
        train = self.samples.train
        for batch in self.batches(train, torch.randperm(len(train["item"]))):
            if len(labels := batch["label"].float()) > 1:
                started = time.perf_counter()
                chances, auxiliary = self._forward(batch)
                (torch.nn.functional.binary_cross_entropy(chances, labels) + auxiliary).backward()
                self.optimizer.step()
                self.optimizer.zero_grad()
                yield len(labels), time.perf_counter() - started

    @torch.inference_mode()
    def score(self, batch: Rows) -> Tensor:
        self.network.eval()
        return self._forward(batch)[0]

    def auc(self, rows: Rows) -> float:
        scores = torch.cat([self.score(batch) for batch in self.batches(rows)])
        return metrics.auc(rows["label"].numpy(), scores.numpy())

    def fit(self, patience: int = 2) -> dict[str, float]:
        """Trains until validation stops improving. Returns the figures of the best epoch."""
        best, epoch = {"valid_auc": 0.0, "epoch": 0}, 0
        while epoch - best["epoch"] < patience:
            epoch += 1
            deque(self.epoch(), maxlen=0)
            if (auc := self.auc(self.samples.valid)) > best["valid_auc"]:
                best = {"valid_auc": auc, "test_auc": self.auc(self.samples.test), "epoch": epoch}
        return best

    def _forward(self, batch: Rows) -> tuple[Tensor, Tensor | float]:
        if self.library == "torch-rechub":
            return self.network(batch) if self.kind == "dien" else (self.network(batch), 0.0)
        columns = [batch[name].view(len(batch["item"]), -1) for name in self.network.feature_index]
        return self.network(torch.cat(columns, 1).float())[:, 0], self.network.aux_loss.sum()

    def _rechub(self) -> torch.nn.Module:
        from torch_rechub.basic.features import SequenceFeature, SparseFeature
        from torch_rechub.models import ranking

        user = [SparseFeature("user", self.codes["user"], EMBEDDING)]
        candidate = [SparseFeature(n, self.codes[n], EMBEDDING, padding_idx=0) for n in _FOLLOWED]
        history, sampled = (
            [
                SequenceFeature(prefix + n, self.codes[n], EMBEDDING, "concat", n, padding_idx=0)
                for n in _FOLLOWED
            ]
            for prefix in ("hist_", "neg_hist_")
        )
        if self.kind == "dien":
            return ranking.DIEN(user, history, sampled, candidate, {"dims": TOWER})
        unit = {"dims": ATTENTION, "activation": "relu"}
        return ranking.DIN(user, history, candidate, {"dims": TOWER}, unit)

    def _deepctr(self) -> torch.nn.Module:
        sys.modules["deepctr_torch.utils"] = Mock()  # it would look online for a newer version
        from deepctr_torch import inputs, models

        width = self.samples.train["hist_item"].shape[1]
        features = [inputs.SparseFeat(name, size, EMBEDDING) for name, size in self.codes.items()]
        for prefix in ["hist_", "neg_hist_"][: 1 + (self.kind == "dien")]:
            for name in _FOLLOWED:
                ids = inputs.SparseFeat(
                    prefix + name, self.codes[name], EMBEDDING, embedding_name=name
                )
                features.append(inputs.VarLenSparseFeat(ids, width, length_name="hist_len"))
        sizes = {"dnn_hidden_units": TOWER, "dnn_activation": "relu", "att_activation": "relu"}
        if self.kind == "dien":
            return models.DIEN(
                features, _FOLLOWED, "AUGRU", True, att_hidden_units=ATTENTION, **sizes
            )
        return models.DIN(features, _FOLLOWED, att_hidden_size=ATTENTION, **sizes)
